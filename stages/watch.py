"""Write a new token whenever the samples or labels have changed, which makes scan stale.

DVC hashes dependencies after a command. If scan depended on the inputs directly, an edit saved as
it exits would be recorded without having been read. This stage has them hashed before scan starts.
"""

import os
from pathlib import Path

TOKEN_PATH = Path("data/prepared/watch.txt")

if __name__ == "__main__":
    TOKEN_PATH.write_text(os.urandom(16).hex() + "\n")
