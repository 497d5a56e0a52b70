# An ordinary application: a front end, an API, a database and an hourly job.
# docs/tour.md breaks it. On the local cluster a stand-in plays the kubelets, so no image is pulled.
apiVersion: v1
kind: Namespace
metadata:
  name: store
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: standard
  annotations: {storageclass.kubernetes.io/is-default-class: "true"}
provisioner: disks.example
volumeBindingMode: WaitForFirstConsumer
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
  namespace: store
data: {mode: live}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  namespace: store
  labels: {app: web}
spec:
  replicas: 2
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
        - name: main
          image: registry.example/store/web:1.0
          readinessProbe:
            httpGet: {path: /ready, port: 8080}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: api
  namespace: store
  labels: {app: api}
spec:
  replicas: 2
  # The old Pods stop first, so a bad release takes the Service and the Ingress down too.
  strategy: {type: Recreate}
  selector:
    matchLabels: {app: api}
  template:
    metadata:
      labels: {app: api}
    spec:
      containers:
        - name: main
          image: registry.example/store/api:1.0
          envFrom:
            - configMapRef: {name: settings}
          readinessProbe:
            httpGet: {path: /ready, port: 8080}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: db
  namespace: store
  labels: {app: db}
spec:
  selector:
    matchLabels: {app: db}
  template:
    metadata:
      labels: {app: db}
    spec:
      containers:
        - name: main
          image: registry.example/store/db:1.0
          volumeMounts:
            - {name: data, mountPath: /data}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 1Gi}
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: report
  namespace: store
spec:
  schedule: "@hourly"
  jobTemplate:
    spec:
      backoffLimit: 0
      template:
        spec:
          restartPolicy: Never
          containers:
            - {name: main, image: registry.example/store/report:1.0}
---
apiVersion: v1
kind: Service
metadata:
  name: web
  namespace: store
  labels: {app: web}
spec:
  selector: {app: web}
  ports:
    - {name: http, port: 8080}
---
apiVersion: v1
kind: Service
metadata:
  name: api
  namespace: store
  labels: {app: api}
spec:
  selector: {app: api}
  ports:
    - {name: http, port: 8080}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: store
  namespace: store
spec:
  ingressClassName: edge
  rules:
    - host: store.example
      http:
        paths:
          - path: /api
            pathType: Prefix
            backend:
              service: {name: api, port: {name: http}}
          - path: /
            pathType: Prefix
            backend:
              service: {name: web, port: {name: http}}
