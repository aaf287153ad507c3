site_name: mml_attention
# `make docs` links the manual's files into this folder, in the layout of the repository.
docs_dir: build/manual
site_dir: build/site
use_directory_urls: false
exclude_docs: __pycache__/
theme: {name: readthedocs, highlightjs: false}
validation: {omitted_files: warn, unrecognized_links: warn, anchors: warn}
markdown_extensions: [tables, pymdownx.superfences, toc: {permalink: true}]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            show_root_heading: true
            show_source: false
            heading_level: 3
            members_order: source
            merge_init_into_class: true
            filters: ["!^_"]
