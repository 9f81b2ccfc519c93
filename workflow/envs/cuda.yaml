# The stages on a GPU. Each version is the closest to uv.lock that conda-forge has for Python 3.14.
# Jobs import the library itself through the link .ups/library.
channels:
  - conda-forge
dependencies:
  - python=3.14
  - filelock=4.2.0
  - jinja2=3.1.6
  - matplotlib-base=3.11.2
  - numpy=2.5.5
  - openpyxl=3.1.5
  - pandas=3.0.6
  - pillow=12.3.0
  - pyyaml=6.0.3
  - scikit-learn=1.9.0
  - scipy=1.18.1
  - tabulate=0.10.0
  - threadpoolctl=3.7.0
  - tqdm=4.70.1
  - pip
  - pip:  # conda-forge's builds for Python 3.14 are missing or too old
      - av==19.2.0
      - huggingface-hub==2.10.0
      - imagecodecs==2027.1.1
      - peft==0.22.0
      - pillow-heif==1.10.0
      - pyarrow==27.0.0
      - pydantic==2.14.4
      - safetensors==0.8.0
      - tifffile==2027.1.6
      - timm==1.1.0
      - tokenizers==0.23.3
      - torch==2.16.0
      - torchvision==0.29.2
