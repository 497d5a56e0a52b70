# The programs that check the chart and the compose files, installed when PATH does not have them.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - kubernetes-helm=4.2.0
  - docker-compose=5.5.1
