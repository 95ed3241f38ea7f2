# Objects, to and from the core's types.
kube_object_sources = files(
)

# The conversation with the API server.
kube_client_sources = files(
)

kube = declare_dependency(
  link_with: static_library('kube', kube_object_sources, kube_client_sources, dependencies: [core, openssl]),
  dependencies: [core, openssl],
)
