# One application's two Ingresses. The second is an old v1beta1 manifest, which
# statusfold converts. Both get the class that the selector finds.
apiVersion: v1
kind: Namespace
metadata:
  name: web
---
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata:
  name: edge
  labels: {tier: edge}
spec:
  controller: example.com/edge
---
apiVersion: statusfold.io/v1alpha1
kind: IngressSet
metadata:
  name: shop
  namespace: web
spec:
  annotations: {team: payments}
  ingressClassSelector:
    matchLabels: {tier: edge}
  ingresses:
    - name: shop-api
      spec:
        tls:
          - {hosts: [api.shop.example], secretName: shop-tls}
        rules:
          - host: api.shop.example
            http:
              paths:
                - path: /
                  pathType: Prefix
                  backend:
                    service: {name: api, port: {number: 8080}}
    - name: shop-admin
      version: v1beta1
      spec:
        rules:
          - host: admin.shop.example
            http:
              paths:
                - path: /
                  backend: {serviceName: admin, servicePort: http}
---
apiVersion: v1
kind: Service
metadata:
  name: admin
  namespace: web
spec:
  type: ExternalName
  externalName: admin.internal.example
  ports:
    - {name: http, port: 80}
