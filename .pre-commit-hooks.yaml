- id: pushcm-check
  name: pushcm check
  description: Parse every manifest, template and data file, and compile each host that has facts.
  entry: pushcm check
  language: python
  pass_filenames: false
  files: '\.(pp|epp|erb|j2|jinja2?|ya?ml|eyaml|json|rb|py)$|(^|/)(files|templates)/|(^|/)environment\.conf$'
