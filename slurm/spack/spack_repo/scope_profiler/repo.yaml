repo:
  namespace: scope_profiler
  api: v2.0
