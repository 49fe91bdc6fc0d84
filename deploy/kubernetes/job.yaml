# Adds yesterday's events to a store, then clusters its last 30 layers.
# Change the image, the bucket and the sizes.
apiVersion: kubernetes.dask.org/v1
kind: DaskJob
metadata:
  name: dmlsbm
  namespace: dmlsbm
spec:
  job:
    spec:
      restartPolicy: Never
      activeDeadlineSeconds: 72000 # ends before the next night's run
      automountServiceAccountToken: false
      initContainers:
        - &container
          name: append
          image: registry.example.com/dmlsbm:latest
          envFrom:
            - secretRef:
                name: object-store
          env:
            - name: DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT # the scheduler may still be starting
              value: 10m
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
            seccompProfile:
              type: RuntimeDefault
          resources:
            limits: { cpu: "1", memory: 4Gi }
          args:
            - sh
            - -c
            - >-
              exec dmlsbm convert "s3://bucket/events/$(date -u -d yesterday +%F)/"
              -o s3://bucket/net.zarr --append --every 1d --scratch s3://bucket/scratch
              --scheduler tcp://dmlsbm-scheduler:8786 --wait-for 4
      containers:
        - <<: *container
          name: cluster
          args:
            - sh
            - -c
            - >-
              exec dmlsbm cluster s3://bucket/net.zarr --last 30
              -o "s3://bucket/labels/$(date -u +%F).parquet"
              --summary "s3://bucket/labels/$(date -u +%F).json"
              --checkpoint s3://bucket/checkpoints
              --scheduler tcp://dmlsbm-scheduler:8786
  cluster:
    spec:
      worker:
        replicas: 4
        spec:
          automountServiceAccountToken: false
          containers:
            - <<: *container
              name: worker
              resources:
                limits: { cpu: "4", memory: 16Gi }
              args:
                - dask
                - worker
                - --name=$(DASK_WORKER_NAME)
                - --nthreads=4
                - --memory-limit=16GiB
                - --no-dashboard
      scheduler:
        spec:
          automountServiceAccountToken: false
          containers:
            - <<: *container
              name: scheduler
              envFrom: []
              args: [dask, scheduler, --no-dashboard]
              ports:
                - { name: tcp-comm, containerPort: 8786, protocol: TCP }
                - { name: http-dashboard, containerPort: 8787, protocol: TCP }
              readinessProbe:
                httpGet: { port: http-dashboard, path: /health }
        service:
          type: ClusterIP
          selector:
            dask.org/cluster-name: dmlsbm
            dask.org/component: scheduler
          ports:
            - { name: tcp-comm, port: 8786, targetPort: tcp-comm, protocol: TCP }
            - { name: http-dashboard, port: 8787, targetPort: http-dashboard, protocol: TCP }
