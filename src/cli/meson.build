cli_sources = files(
  'main.c',
  'scheduler.c',
  'usage.c',
)
cli_dependencies = [
  kube,
  scheduler,
]
