# Each night, replaces the last DaskJob with a new one made from job.yaml.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: nightly
  namespace: dmlsbm
spec:
  schedule: 0 2 * * *
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      template:
        spec:
          serviceAccountName: nightly
          restartPolicy: OnFailure
          containers:
            - name: submit
              image: registry.k8s.io/kubectl:v1.33.0
              args: [replace, --force, --cascade=foreground, --filename=/job/job.yaml]
              securityContext:
                runAsNonRoot: true
                runAsUser: 1000
                allowPrivilegeEscalation: false
                capabilities:
                  drop: [ALL]
                seccompProfile:
                  type: RuntimeDefault
              volumeMounts:
                - { name: job, mountPath: /job, readOnly: true }
          volumes:
            - name: job
              configMap:
                name: job
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: nightly
  namespace: dmlsbm
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: nightly
  namespace: dmlsbm
rules:
  - apiGroups: [kubernetes.dask.org]
    resources: [daskjobs]
    verbs: [create, delete, get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: nightly
  namespace: dmlsbm
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: nightly }
subjects:
  - { kind: ServiceAccount, name: nightly, namespace: dmlsbm }
