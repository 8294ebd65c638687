"""Drafts common/api/*.txt from NVIDIA's headers and overlay.txt. Run `python3 -m scripts.api_table --help`."""
