# Two DNS policies, with what other controllers would report on their gateways
# and records. The policies have no status: statusfold computes it.
#
# Owner references have no UID. "statusfold up" fills it in, and
# "statusfold plan" goes by the owner's name.
apiVersion: v1
kind: Namespace
metadata:
  name: shop
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata:
  name: storefront
  namespace: shop
spec:
  gatewayClassName: envoy
  listeners:
    - {name: www, hostname: www.shop.example, port: 80, protocol: HTTP}
    - {name: images, hostname: images.shop.example, port: 80, protocol: HTTP}
status:
  addresses:
    - {type: IPAddress, value: 203.0.113.10}
  conditions:
    - type: Programmed
      status: "True"
      reason: Programmed
      message: The gateway has an address
      lastTransitionTime: "2026-01-05T03:12:00Z"
  listeners:
    - {name: www, attachedRoutes: 1, supportedKinds: [{kind: HTTPRoute}], conditions: []}
    - {name: images, attachedRoutes: 1, supportedKinds: [{kind: HTTPRoute}], conditions: []}
---
# Healthy: both of its records are published, and answer.
apiVersion: kuadrant.io/v1
kind: DNSPolicy
metadata:
  name: web
  namespace: shop
spec:
  targetRef: {group: gateway.networking.k8s.io, kind: Gateway, name: storefront}
  providerRefs:
    - name: dns-credentials
  healthCheck: {protocol: HTTP, port: 80, path: /ready, interval: 1m, failureThreshold: 3}
---
apiVersion: kuadrant.io/v1alpha1
kind: DNSRecord
metadata:
  name: storefront-www
  namespace: shop
  ownerReferences:
    - {apiVersion: kuadrant.io/v1, kind: DNSPolicy, name: web, controller: true}
spec:
  rootHost: www.shop.example
  providerRef: {name: dns-credentials}
  endpoints:
    - {dnsName: www.shop.example, recordType: A, recordTTL: 300, targets: [203.0.113.10]}
status:
  conditions:
    - type: Ready
      status: "True"
      reason: ProviderSuccess
      message: The provider has published the record
      lastTransitionTime: "2026-01-05T03:12:00Z"
    - type: Healthy
      status: "True"
      reason: AllChecksPassed
      message: Every address answers
      lastTransitionTime: "2026-01-05T03:12:00Z"
---
apiVersion: kuadrant.io/v1alpha1
kind: DNSRecord
metadata:
  name: storefront-images
  namespace: shop
  ownerReferences:
    - {apiVersion: kuadrant.io/v1, kind: DNSPolicy, name: web, controller: true}
spec:
  rootHost: images.shop.example
  providerRef: {name: dns-credentials}
  endpoints:
    - {dnsName: images.shop.example, recordType: A, recordTTL: 300, targets: [203.0.113.10]}
status:
  conditions:
    - type: Ready
      status: "True"
      reason: ProviderSuccess
      message: The provider has published the record
      lastTransitionTime: "2026-01-05T03:12:00Z"
    - type: Healthy
      status: "True"
      reason: AllChecksPassed
      message: Every address answers
      lastTransitionTime: "2026-01-05T03:12:00Z"
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata:
  name: backend
  namespace: shop
spec:
  gatewayClassName: envoy
  listeners:
    - {name: orders, hostname: orders.shop.example, port: 80, protocol: HTTP}
    - {name: payments, hostname: payments.shop.example, port: 80, protocol: HTTP}
status:
  addresses:
    - {type: IPAddress, value: 203.0.113.20}
  conditions:
    - type: Programmed
      status: "True"
      reason: Programmed
      message: The gateway has an address
      lastTransitionTime: "2026-01-05T03:12:00Z"
  listeners:
    - {name: orders, attachedRoutes: 1, supportedKinds: [{kind: HTTPRoute}], conditions: []}
    - {name: payments, attachedRoutes: 1, supportedKinds: [{kind: HTTPRoute}], conditions: []}
---
# Partly broken: its record for payments is neither published nor healthy.
apiVersion: kuadrant.io/v1
kind: DNSPolicy
metadata:
  name: api
  namespace: shop
spec:
  targetRef: {group: gateway.networking.k8s.io, kind: Gateway, name: backend}
  providerRefs:
    - name: dns-credentials
  healthCheck: {protocol: HTTP, port: 80, path: /ready, interval: 1m, failureThreshold: 3}
---
apiVersion: kuadrant.io/v1alpha1
kind: DNSRecord
metadata:
  name: backend-orders
  namespace: shop
  ownerReferences:
    - {apiVersion: kuadrant.io/v1, kind: DNSPolicy, name: api, controller: true}
spec:
  rootHost: orders.shop.example
  providerRef: {name: dns-credentials}
  endpoints:
    - {dnsName: orders.shop.example, recordType: A, recordTTL: 300, targets: [203.0.113.20]}
status:
  conditions:
    - type: Ready
      status: "True"
      reason: ProviderSuccess
      message: The provider has published the record
      lastTransitionTime: "2026-01-05T03:12:00Z"
    - type: Healthy
      status: "True"
      reason: AllChecksPassed
      message: Every address answers
      lastTransitionTime: "2026-01-05T03:12:00Z"
---
apiVersion: kuadrant.io/v1alpha1
kind: DNSRecord
metadata:
  name: backend-payments
  namespace: shop
  ownerReferences:
    - {apiVersion: kuadrant.io/v1, kind: DNSPolicy, name: api, controller: true}
spec:
  rootHost: payments.shop.example
  providerRef: {name: dns-credentials}
  endpoints:
    - {dnsName: payments.shop.example, recordType: A, recordTTL: 300, targets: [203.0.113.20]}
status:
  conditions:
    - type: Ready
      status: "False"
      reason: ProviderError
      message: The provider refused the change, as the zone is over its quota
      lastTransitionTime: "2026-01-05T03:12:00Z"
    - type: Healthy
      status: "False"
      reason: HealthChecksFailed
      message: 203.0.113.20 failed 3 checks in a row
      lastTransitionTime: "2026-01-05T03:12:00Z"
