site_name: mml_attention
# `make docs` links the manual's files into this folder, in the layout of the repository.
docs_dir: build/manual
site_dir: build/site
use_directory_urls: false
exclude_docs: __pycache__/
theme: {name: readthedocs, highlightjs: false}
validation: {omitted_files: warn, unrecognized_links: warn, anchors: warn}
nav:
  - README.md
  - Your own nodes:
      [docs/own-nodes.md, docs/launching.md, docs/twist-mux.md, docs/actions.md, docs/tasks.md,
       docs/detectors.md, docs/tracking.md, docs/symptoms.md]
  - Proving it: [docs/compare.md, docs/log.md, docs/explain.md, docs/fleet.md, docs/bags.md]
  - Research:
      [docs/scenarios.md, docs/learning.md, docs/other-learners.md, docs/perception.md, docs/extending.md, docs/robots.md]
  - Looking things up: [docs/reference.md, docs/api.md, docs/architecture.md, docs/platform.md, CHANGELOG.md]
  - Results:
      [docs/results.md, docs/results/contest.md, docs/results/published.md, docs/results/video.md,
       docs/results/video-live.md, docs/results/own-nodes.md, docs/results/compare.md, docs/results/thesis.md,
       docs/results/depth.md, docs/results/perceivers.md, docs/results/gazebo.md, docs/results/robots.md,
       docs/results/bags.md, docs/results/speed.md]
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
