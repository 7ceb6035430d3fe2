"""Fine-tuning under a teacher, with the switches of the thesis."""
