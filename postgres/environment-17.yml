# A server for the extension's tests. ./dev creates this environment by itself, in ~/.cache/flyball/.
name: flyball-postgres
channels:
  - conda-forge
  - nodefaults
dependencies:
  - postgresql=17.10
