# What each projection needs of the Kubernetes API. A test holds this against the code.
#   inputs:    the watcher reads them
#   statuses:  the writer reads them and, in write mode, patches their status
#   generated: the writer reads them and, in write mode, keeps them whole
dnspolicy:
  inputs:
    - {apiGroups: [kuadrant.io], resources: [dnspolicies, dnsrecords]}
    - {apiGroups: [gateway.networking.k8s.io], resources: [gateways]}
  statuses:
    - {apiGroups: [kuadrant.io], resources: [dnspolicies]}
firewall:
  inputs:
    - {apiGroups: [""], resources: [nodes]}
    - {apiGroups: [ingressnodefirewall.openshift.io], resources: [ingressnodefirewalls, ingressnodefirewallconfigs]}
  statuses:
    - {apiGroups: [ingressnodefirewall.openshift.io], resources: [ingressnodefirewalls]}
  generated:
    - {apiGroups: [ingressnodefirewall.openshift.io], resources: [ingressnodefirewallnodestates]}
ingress:
  inputs:
    - {apiGroups: [statusfold.io], resources: [ingresssets]}
    - {apiGroups: [networking.k8s.io], resources: [ingresses, ingressclasses]}
  statuses:
    - {apiGroups: [statusfold.io], resources: [ingresssets]}
  generated:
    - {apiGroups: [networking.k8s.io], resources: [ingresses]}
placement:
  inputs:
    - {apiGroups: [policy.open-cluster-management.io], resources: [policies, placementbindings, policysets]}
    - {apiGroups: [cluster.open-cluster-management.io], resources: [placements, placementdecisions]}
    - {apiGroups: [apps.open-cluster-management.io], resources: [placementrules]}
  statuses:
    - {apiGroups: [policy.open-cluster-management.io], resources: [policies]}
rollup:
  inputs:
    - {apiGroups: [statusfold.io], resources: [statusrollups]}
  statuses:
    - {apiGroups: [statusfold.io], resources: [statusrollups]}
