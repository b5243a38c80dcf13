# `make docs` copies the pages to docs_dir, and builds the site.
site_name: drl2o
docs_dir: build/pages
site_dir: build/site
use_directory_urls: false # so that the site opens from a folder
theme: {name: readthedocs, highlightjs: false}

validation: {omitted_files: warn, absolute_links: warn, unrecognized_links: warn, anchors: warn}
not_in_nav: |
  /results/
  /workflow/

markdown_extensions: [pymdownx.superfences]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: null
            members_order: source
            show_root_heading: true
            show_source: false
            show_labels: false
            heading_level: 3
            extensions: [docs/fences.py]

nav:
  - Home: README.md
  - docs/tutorial.md
  - docs/glossary.md
  - Using it:
      - docs/solving.md
      - docs/library.md
      - docs/certificates.md
      - docs/lp.md
      - docs/qp.md
      - docs/operators.md
      - docs/hand-over.md
      - docs/extending.md
  - The paper:
      - docs/reproduction.md
      - docs/shifts.md
      - docs/configuration.md
      - docs/cluster.md
  - Reference:
      - docs/api.md
      - docs/formats.md
      - docs/method.md
      - docs/performance.md
      - CHANGELOG.md
