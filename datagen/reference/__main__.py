from pathlib import Path

from datagen.files import write_text
from datagen.reference import generate_files

if __name__ == "__main__":
    for path, text in generate_files().items():
        write_text(Path(__file__).parents[2] / path, text)
