"""Read what an earlier format stored as if the present one had. No file is changed."""
