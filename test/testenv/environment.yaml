# The programs that check the chart, the compose files and the docs, installed when PATH does not have them.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - kubernetes-helm=4.2.0
  - docker-compose=5.5.1
  - jq=1.8.2
