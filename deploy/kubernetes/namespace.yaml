apiVersion: v1
kind: Namespace
metadata:
  name: dmlsbm
---
# Whoever reaches the scheduler can run code on the workers, so only the job's own pods and the
# operator may.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: private
  namespace: dmlsbm
spec:
  podSelector: {}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels:
              dask.org/cluster-name: dmlsbm
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: dask-operator
