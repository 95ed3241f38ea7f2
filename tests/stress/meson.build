# Unlike the library that ships, this copy is built with the folder's sanitizer.
kill_parts = [
  shared_library('tessera-limit', limit_sources,
    include_directories: src_include, c_args: limit_c_args, link_args: limit_link_args),
  executable('kill-worker', 'board.c', 'holding.c', 'worker.c', dependencies: [base, sim_cuda, dependency('threads')]),
]

test('kill', executable('kill-test', 'board.c', 'kill_test.c', 'rig.c', dependencies: run),
  args: '300', depends: kill_parts, timeout: 600)
