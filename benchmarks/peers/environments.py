"""Each peer runs in a virtual environment of its own, which is installed on first use."""

import os
import subprocess
import sys
from pathlib import Path

TORCH = "torch==2.13.0"
CPU_WHEELS = "https://download.pytorch.org/whl/cpu"


def python_with_torch(name: str, *packages: str) -> Path:
    folder = Path(__file__).parent.parent / ".peers" / name
    python = folder / ("Scripts" if os.name == "nt" else "bin") / "python"
    done = folder / "installed.txt"
    if not done.exists() or done.read_text().split() != [TORCH, *packages]:
        print(f"Installing {name} into {folder}", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        pip = [python, "-m", "pip", "install", "--quiet"]
        torch = TORCH + ("" if sys.platform == "darwin" else "+cpu")
        # PyTorch publishes its CPU builds apart. Go there only if pip's own sources lack one.
        if subprocess.run([*pip, torch], capture_output=True).returncode:
            subprocess.run([*pip, torch, "--extra-index-url", CPU_WHEELS], check=True)
        subprocess.run([*pip, TORCH, *packages], check=True, stderr=subprocess.DEVNULL)
        done.write_text("\n".join([TORCH, *packages]))
    return python
