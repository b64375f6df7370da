site_name: bestarm
site_description: Plan, run and decide online experiments.
theme:
  font: false
  features: [navigation.sections, content.code.copy]
  palette:
    - {media: "(prefers-color-scheme: light)", scheme: default, primary: white}
    - {media: "(prefers-color-scheme: dark)", scheme: slate, primary: black}
validation:
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            heading_level: 3
            members_order: source
            separate_signature: false
nav:
  - Start: index.md
  - Guides:
      - plan.md
      - analyze.md
      - files.md
      - guesses.md
      - metrics.md
      - events.md
      - designs.md
      - portfolio.md
      - bandits.md
      - targeting.md
      - app.md
      - service.md
      - rollouts.md
      - clients.md
      - tests.md
      - pictures.md
      - scale.md
  - Worked examples:
      - examples/interventions.md
      - examples/changes.md
      - examples/headlines.md
      - examples/power.md
      - examples/vouchers.md
  - Look up:
      - methods.md
      - reference.md
      - glossary.md
      - switching.md
      - speed.md
