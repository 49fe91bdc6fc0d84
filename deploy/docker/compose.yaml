# No port is published: only these containers and their host can reach the scheduler.
name: dmlsbm

x-container: &container
  image: dmlsbm
  pull_policy: never
  user: ${DMLSBM_USER:-1000:1000}
  init: true
  cap_drop: [ALL]
  security_opt: [no-new-privileges:true]
  volumes:
    - ${DMLSBM_DATA:?set DMLSBM_DATA to the folder of inputs and outputs}:/data
  environment:
    DASK_DISTRIBUTED__SCHEDULER__HTTP__ROUTES: "[]"
    DASK_DISTRIBUTED__WORKER__HTTP__ROUTES: "[]"

services:
  scheduler:
    <<: *container
    build:
      context: ../..
      dockerfile: deploy/docker/Dockerfile
    command: [dask, scheduler, --no-dashboard]

  worker:
    <<: *container
    depends_on: [scheduler]
    command:
      - dask
      - worker
      - tcp://scheduler:8786
      - --no-dashboard
      - --nthreads=${DMLSBM_THREADS:-2}
      - --memory-limit=auto
    cpus: ${DMLSBM_THREADS:-2}
    mem_limit: ${DMLSBM_MEMORY:-4g}
    scale: ${DMLSBM_WORKERS:-2}

  job:
    <<: *container
    depends_on: [worker]
    profiles: [job]
    entrypoint:
      - sh
      - -c
      - exec dmlsbm "$$@" --scheduler tcp://scheduler:8786 --wait-for ${DMLSBM_WORKERS:-2}
      - dmlsbm
