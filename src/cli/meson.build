cli_sources = files(
  'main.c',
  'usage.c',
)
cli_dependencies = [
  kube,
]
