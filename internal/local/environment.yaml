# The servers of the local stack, installed when PATH does not have them.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - postgresql=18.6
  - etcd=3.4.16
  - kubernetes-server=1.34.3
  - kubernetes-client=1.34.3
