cli_sources = files(
  'main.c',
  'scheduler.c',
  'plan.c',
  'run.c',
  'usage.c',
)
cli_dependencies = [
  kube,
  scheduler,
  plan,
  run,
]
