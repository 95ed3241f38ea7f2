plan_sources = files(
  # Reading.
  'claims.c',
  'input.c',
  'object.c',
  'objects.c',
  'openb.c',
  'scenario.c',
  'workloads.c',
  # Simulating.
  'baseline.c',
  'forecast.c',
  'survey.c',
  'timeline.c',
  'trial.c',
  # Reporting.
  'report.c',
  'report_html.c',
  'report_json.c',
  'report_text.c',
)
plan = declare_dependency(
  link_with: static_library('plan', plan_sources, dependencies: kube),
  dependencies: kube,
)
