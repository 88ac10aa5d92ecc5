site_name: xurban
site_description: Cellular-automata land-use simulation on xarray and Dask
site_dir: build/site
use_directory_urls: false # so that the site also works from local files

theme:
  name: readthedocs
  highlightjs: false # it would come from a CDN
  navigation_depth: 3
extra_css: [site/style.css]
hooks: [docs/site/api.py]
exclude_docs: |
  site/*.py
  __pycache__/

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - attr_list
  - pymdownx.highlight: { noclasses: true, pygments_style: friendly }
  - pymdownx.superfences
  - toc: { permalink: true }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: numpy
            docstring_options: { warn_missing_types: false }
            docstring_section_style: list
            extensions: [docs/site/docstrings.py]
            filters: ["!^_"]
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            line_length: 90
            show_bases: false
            show_labels: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false

nav:
  - Getting started: index.md
  - Simulating:
      - data.md
      - choosing.md
      - simulating.md
      - demand.md
      - scenarios.md
      - parcels.md
  - Validating:
      - assessing.md
      - calibrating.md
      - explaining.md
  - Results:
      - impacts.md
      - report.md
      - gallery.md
  - Running:
      - studies.md
      - scale.md
      - flus-plus.md
  - Reference:
      - models.md
      - own-model.md
      - limits.md
      - benchmarks.md
      - architecture.md
  - API:
      - api/xurban.md
      - api/urban.md
      - api/plot.md
      - api/models.md
      - api/rules.md
      - api/metrics.md
      - api/study.md
      - api/results.md
