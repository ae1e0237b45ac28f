openapi: 3.1.0

info:
  title: Pitcrew
  version: '1'
  description: 'docs/api.md explains access, errors, limits and the event stream. x-role is the least role that may call an operation. Later releases may add fields.'
servers:
  - {url: /api/v1}
security:
  - {token: []}

paths:
  /routes:
    get:
      operationId: getRoutes
      summary: List the routes, with the role that each needs
      tags: [Access]
      x-role: viewer
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                type: array
                items:
                  type: object
                  required: [method, path, role, action]
                  properties:
                    method: {type: string}
                    path: {type: string}
                    role: {type: string}
                    action: {type: [string, 'null']}
        default: {$ref: '#/components/responses/Failure'}

  /tokens:
    get:
      operationId: getTokens
      summary: List tokens, unused links and sessions
      tags: [Access]
      x-role: admin
      responses:
        '200':
          description: OK
          content:
            application/json: {schema: {type: array, items: {$ref: '#/components/schemas/Credential'}}}
        default: {$ref: '#/components/responses/Failure'}
    post:
      operationId: postTokens
      summary: Make a token, whose secret is shown this once
      tags: [Access]
      x-role: admin
      requestBody:
        content:
          application/json:
            example: {name: prometheus, role: viewer}
            schema:
              type: object
              required: [name, role]
              properties:
                name: {type: string}
                role: {$ref: '#/components/schemas/Role'}
                expires: {type: string, description: 'A duration, such as 90d.'}
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/Credential'}}}
        default: {$ref: '#/components/responses/Failure'}

  /tokens/{name}/revoke:
    parameters: [{$ref: '#/components/parameters/Name'}]
    post:
      operationId: postTokensRevoke
      summary: End a token and its sessions, or one session
      tags: [Access]
      x-role: admin
      requestBody: {content: {application/json: {example: {}, schema: {type: object, properties: {}}}}}
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/Credential'}}}
        default: {$ref: '#/components/responses/Failure'}

  /console:
    post:
      operationId: postConsole
      summary: Make a link that signs in once
      tags: [Access]
      x-role: admin
      requestBody:
        content:
          application/json:
            example: {}
            schema:
              type: object
              properties:
                role: {$ref: '#/components/schemas/Role'}
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                type: object
                required: [url]
                properties:
                  url: {type: string}
                  role: {type: string}
                  expires_at: {type: [string, 'null'], format: date-time}
        default: {$ref: '#/components/responses/Failure'}

  /session:
    get:
      operationId: getSession
      summary: Say who is calling
      tags: [Access]
      x-role: viewer
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                type: object
                required: [name, role, expires_at, version]
                properties:
                  name: {type: string}
                  role: {type: string}
                  expires_at: {type: [string, 'null']}
                  version: {type: [string, 'null']}
        default: {$ref: '#/components/responses/Failure'}
    post:
      operationId: postSession
      summary: Exchange a link's code, or a token, for a session
      tags: [Access]
      x-role: viewer
      security: []
      requestBody:
        content:
          application/json:
            example: {code: pitcrew_0}
            schema:
              type: object
              properties:
                code: {type: string}
                token: {type: string}
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/Credential'}}}
        default: {$ref: '#/components/responses/Failure'}

  /session/end:
    post:
      operationId: postSessionEnd
      summary: Sign out
      tags: [Access]
      x-role: viewer
      requestBody: {content: {application/json: {example: {}, schema: {type: object, properties: {}}}}}
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/Credential'}}}
        default: {$ref: '#/components/responses/Failure'}

  /stream:
    get:
      operationId: getStream
      summary: Server-sent events named changed, journal and ping
      tags: [Watching]
      x-role: viewer
      parameters:
        - {name: Last-Event-ID, in: header, schema: {type: integer, description: Of the last journal entry seen.}}
      responses:
        '200': {description: OK, content: {text/event-stream: {schema: {type: string}}}}
        default: {$ref: '#/components/responses/Failure'}

  /metrics:
    get:
      operationId: getMetrics
      summary: Prometheus metrics; also at /metrics
      tags: [Watching]
      x-role: viewer
      responses:
        '200': {description: OK, content: {text/plain: {schema: {type: string}}}}
        default: {$ref: '#/components/responses/Failure'}

  /clusters:
    get:
      operationId: getClusters
      summary: List the clusters
      tags: [Watching]
      x-role: viewer
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                type: array
                items:
                  type: object
                  required: [name, state, kind, pools, nodes, upgrade]
                  properties:
                    name: {type: string}
                    state: {type: string}
                    kind: {type: string}
                    pools: {type: integer}
                    nodes: {type: integer}
                    upgrade: {type: [string, 'null']}
        default: {$ref: '#/components/responses/Failure'}
    post:
      operationId: postClusters
      summary: Adopt a cluster, or update its settings
      tags: [Life cycle]
      x-role: admin
      parameters: [{$ref: '#/components/parameters/IdempotencyKey'}]
      requestBody:
        content:
          application/json:
            example: {text: 'name: prod

      ', path: /etc/pitcrew/prod.yaml}
            schema:
              type: object
              required: [text]
              properties:
                text: {type: string, description: A cluster file.}
                path:
                  type: string
                  description: Absolute, on the daemon's host. Relative paths in the file start at its folder.
                dry_run: {$ref: '#/components/schemas/DryRun'}
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                type: object
                required: [name]
                properties:
                  name: {type: string}
                  state: {type: string}
                  kind: {type: string}
                  scheduler: {type: [string, 'null']}
                  slurm_version: {type: [string, 'null']}
                  pools:
                    type: array
                    items:
                      type: object
                      required: [name, partition, scale_sets, max_unavailable, nodes]
                      properties:
                        name: {type: string}
                        partition: {type: [string, 'null']}
                        scale_sets: {type: array, items: {type: string}}
                        max_unavailable: {type: [string, 'null']}
                        nodes:
                          type: array
                          items:
                            type: object
                            required: [name, vm_id, scale_set, instance_id, address, image]
                            properties:
                              name: {type: string}
                              vm_id: {type: [string, 'null']}
                              scale_set: {type: string}
                              instance_id: {type: [string, 'null']}
                              address: {type: [string, 'null']}
                              image: {type: [string, 'null']}
                  warnings: {type: array, items: {$ref: '#/components/schemas/Finding'}}
                  replaces: {type: boolean}
                  unreached: {type: array, items: {}}
                  repeated: {$ref: '#/components/schemas/Repeated'}
        default: {$ref: '#/components/responses/Failure'}

  /clusters/{cluster}:
    parameters: [{$ref: '#/components/parameters/Cluster'}]
    get:
      operationId: getCluster
      summary: Show which node is which VM
      tags: [Watching]
      x-role: viewer
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                type: object
                required: [name, state, kind, scheduler, slurm_version, pools]
                properties:
                  name: {type: string}
                  state: {type: string}
                  kind: {type: string}
                  scheduler: {type: [string, 'null']}
                  slurm_version: {type: [string, 'null']}
                  pools:
                    type: array
                    items:
                      type: object
                      required: [name, partition, scale_sets, max_unavailable, nodes]
                      properties:
                        name: {type: string}
                        partition: {type: [string, 'null']}
                        scale_sets: {type: array, items: {type: string}}
                        max_unavailable: {type: [string, 'null']}
                        nodes:
                          type: array
                          items:
                            type: object
                            required: [name, vm_id, scale_set, instance_id, address, image]
                            properties:
                              name: {type: string}
                              vm_id: {type: [string, 'null']}
                              scale_set: {type: string}
                              instance_id: {type: [string, 'null']}
                              address: {type: [string, 'null']}
                              image: {type: [string, 'null']}
                        kind: {type: string}
                        size: {type: [string, 'null']}
                        image: {type: [string, 'null']}
                        spot: {type: boolean}
                        min_nodes: {type: integer}
                        max_nodes: {type: integer}
                  location: {type: [string, 'null']}
                  resource_group: {type: [string, 'null']}
                  version: {type: integer}
                  why: {type: [string, 'null']}
                  created: {type: [string, 'null'], format: date-time}
                  terminated: {type: [string, 'null'], format: date-time}
                  heads:
                    type: array
                    items:
                      type: object
                      required: [name, vm_id, address, image]
                      properties:
                        scheduler: {type: boolean}
                        name: {type: string}
                        vm_id: {type: [string, 'null']}
                        address: {type: [string, 'null']}
                        image: {type: [string, 'null']}
                        public_address: {type: [string, 'null']}
                        instance_id: {type: [string, 'null']}
                  remains: {type: array, items: {$ref: '#/components/schemas/Remnant'}}
        default: {$ref: '#/components/responses/Failure'}

  /clusters/{cluster}/status:
    parameters: [{$ref: '#/components/parameters/Cluster'}]
    get:
      operationId: getStatus
      summary: Show the cluster and each node, as last observed
      tags: [Watching]
      x-role: viewer
      parameters:
        - {name: fresh, in: query, schema: {type: string, description: 'Look at Slurm and Azure first, and pass over the cache.', enum: ['true']}}
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                type: object
                required:
                  [name, state, managed, why, remedy, slurm_version, problems, nodes, pools, machines,
                   upgrade, repair_mode, breaker, only_watched]
                properties:
                  name: {type: string}
                  state: {type: string}
                  managed: {type: boolean}
                  only_watched:
                    type: boolean
                    description: All work waits for `recover`. That is then the first problem, and `why` has its cause.
                  why: {type: [string, 'null']}
                  remedy: {type: [string, 'null']}
                  slurm_version: {type: [string, 'null']}
                  problems: {type: array, items: {type: string}}
                  nodes:
                    type: array
                    items:
                      type: object
                      required:
                        [name, pool, vm_id, image, image_reference, slurm_state, scale_set, instance_id,
                         address, jobs, cores, busy_cores, gpus, pit_stop, drained, note, health, repair,
                         lemon, host]
                      properties:
                        name: {type: string}
                        pool: {type: string}
                        vm_id: {type: [string, 'null']}
                        image: {type: [string, 'null']}
                        image_reference: {type: [string, 'null']}
                        slurm_state: {type: [string, 'null']}
                        scale_set: {type: string}
                        instance_id: {type: [string, 'null']}
                        address: {type: [string, 'null']}
                        jobs: {type: integer}
                        cores: {type: integer}
                        busy_cores: {type: integer}
                        gpus: {type: integer}
                        pit_stop: {type: [string, 'null']}
                        drained: {type: boolean}
                        note: {type: [string, 'null']}
                        health: {type: [string, 'null']}
                        repair: {type: [string, 'null']}
                        lemon: {type: boolean}
                        host: {type: [string, 'null']}
                        power: {type: [string, 'null']}
                        boot:
                          type: [object, 'null']
                          properties:
                            node: {type: string}
                            ms: {type: integer}
                            stages: {type: array, items: {$ref: '#/components/schemas/Stage'}}
                  pools:
                    type: array
                    items:
                      type: object
                      required:
                        [name, size, min_nodes, max_nodes, up, starting, stopping, leaving, strangers, boot,
                         shortage]
                      properties:
                        name: {type: string}
                        size: {type: [string, 'null']}
                        min_nodes: {type: integer}
                        max_nodes: {type: integer}
                        up: {type: integer}
                        starting: {type: integer}
                        stopping: {type: integer}
                        leaving: {type: integer}
                        strangers: {type: array, items: {}}
                        boot:
                          type: [object, 'null']
                          properties:
                            node: {type: string}
                            ms: {type: integer}
                            stages: {type: array, items: {$ref: '#/components/schemas/Stage'}}
                        shortage: {type: [object, 'null'], description: Why the pool cannot grow just now.}
                  machines: {type: array, items: {$ref: '#/components/schemas/MachineSetup'}}
                  upgrade: {oneOf: [{$ref: '#/components/schemas/Progress'}, {type: 'null'}]}
                  repair_mode: {type: [string, 'null']}
                  breaker: {$ref: '#/components/schemas/Breaker'}
                  service:
                    type: [object, 'null']
                    required: [kind, why, live, holds_cluster]
                    properties:
                      kind: {type: string}
                      why: {type: [string, 'null']}
                      live: {type: boolean}
                      holds_cluster: {type: boolean}
        '304': {description: It still has the ETag in If-None-Match.}
        default: {$ref: '#/components/responses/Failure'}

  /clusters/{cluster}/actions:
    parameters: [{$ref: '#/components/parameters/Cluster'}]
    get:
      operationId: getActions
      summary: Say which actions are available to the caller, and why not the rest
      tags: [Watching]
      x-role: viewer
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                type: object
                required: [cluster, state, actions]
                properties:
                  cluster: {type: string}
                  state: {type: string}
                  actions:
                    type: array
                    items:
                      type: object
                      required: [name, title, role, destructive, available, reason, remedy]
                      properties:
                        name: {type: string}
                        title: {type: string}
                        role: {type: string}
                        destructive: {type: boolean}
                        available: {type: boolean}
                        reason: {type: [string, 'null']}
                        remedy: {type: [string, 'null']}
        default: {$ref: '#/components/responses/Failure'}

  /clusters/{cluster}/events:
    parameters: [{$ref: '#/components/parameters/Cluster'}]
    get:
      operationId: getEvents
      summary: Read the journal
      tags: [Watching]
      x-role: viewer
      parameters:
        - {name: after, in: query, schema: {type: integer, description: 'An entry''s id. Without it, the latest entries.'}}
        - {name: limit, in: query, schema: {type: integer}}
        - {name: wait_ms, in: query, schema: {type: integer, description: Wait for an entry., maximum: 30000}}
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {type: array, items: {$ref: '#/components/schemas/Entry'}}}}
        default: {$ref: '#/components/responses/Failure'}

  /clusters/{cluster}/queue:
    parameters: [{$ref: '#/components/parameters/Cluster'}]
    get:
      operationId: getQueue
      summary: List running and waiting jobs
      tags: [Watching]
      x-role: viewer
      parameters: [{name: limit, in: query, schema: {type: integer}}]
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                type: array
                items:
                  type: object
                  required:
                    [id, user, partition, state, time_limit, node_count, nodes, submitted, started, reason,
                     name, note]
                  properties:
                    id: {type: string}
                    user: {type: [string, 'null']}
                    partition: {type: [string, 'null']}
                    state: {type: string}
                    time_limit: {type: [string, 'null']}
                    node_count: {type: integer}
                    nodes: {type: [string, 'null']}
                    submitted: {type: [string, 'null'], format: date-time}
                    started: {type: [string, 'null'], format: date-time}
                    reason: {type: [string, 'null']}
                    name: {type: string}
                    note: {type: [string, 'null']}
        default: {$ref: '#/components/responses/Failure'}

  /clusters/{cluster}/partitions:
    parameters: [{$ref: '#/components/parameters/Cluster'}]
    get:
      operationId: getPartitions
      summary: List Slurm's partitions and their load
      tags: [Watching]
      x-role: viewer
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                type: array
                items:
                  type: object
                  required: [name, nodes, node_count, cores, busy_cores]
                  properties:
                    name: {type: string}
                    nodes: {type: [string, 'null']}
                    node_count: {type: integer}
                    cores: {type: integer}
                    busy_cores: {type: integer}
        default: {$ref: '#/components/responses/Failure'}

  /clusters/{cluster}/definition:
    parameters: [{$ref: '#/components/parameters/Cluster'}]
    get:
      operationId: getDefinition
      summary: Show the stored cluster file
      tags: [Watching]
      x-role: operator
      responses:
        '200':
          description: OK
          content:
            application/json: {schema: {type: object, required: [text], properties: {text: {type: string}}}}
        default: {$ref: '#/components/responses/Failure'}

  /clusters/{cluster}/drift:
    parameters: [{$ref: '#/components/parameters/Cluster'}]
    get:
      operationId: getDrift
      summary: Compare definition, models and guests
      tags: [Watching]
      x-role: operator
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                type: object
                required: [drifted, pools]
                properties:
                  drifted: {type: boolean}
                  pools:
                    type: array
                    items:
                      type: object
                      required: [name, models, guests, unconfirmed, drifted, definition, remedy]
                      properties:
                        name: {type: string}
                        models:
                          type: array
                          items:
                            type: object
                            required: [scale_set, image]
                            properties:
                              scale_set: {type: string}
                              image: {type: [string, 'null']}
                        guests:
                          type: array
                          items:
                            type: object
                            required: [image, nodes, count]
                            properties:
                              image: {type: [string, 'null']}
                              nodes: {type: [string, 'null']}
                              count: {type: integer}
                        unconfirmed:
                          type: array
                          items:
                            type: object
                            properties:
                              why: {type: [string, 'null']}
                              nodes: {type: string}
                              count: {type: integer}
                        drifted: {type: boolean}
                        definition:
                          type: object
                          required: [image, source, named, doubt]
                          properties:
                            image: {type: [string, 'null']}
                            source: {type: [string, 'null']}
                            named: {type: [string, 'null']}
                            doubt: {type: [string, 'null']}
                        remedy: {type: [string, 'null']}
        default: {$ref: '#/components/responses/Failure'}

  /clusters/{cluster}/doctor:
    parameters: [{$ref: '#/components/parameters/Cluster'}]
    get:
      operationId: getDoctor
      summary: Try every permission and connection
      tags: [Watching]
      x-role: operator
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                type: object
                required: [healthy, checks]
                properties:
                  healthy: {type: boolean}
                  checks:
                    type: array
                    items:
                      type: object
                      required: [name, status, detail, remedy]
                      properties:
                        name: {type: string}
                        status: {type: string}
                        detail: {type: [string, 'null']}
                        remedy: {type: [string, 'null']}
        default: {$ref: '#/components/responses/Failure'}

  /clusters/{cluster}/release:
    parameters: [{$ref: '#/components/parameters/Cluster'}]
    post:
      operationId: postRelease
      summary: Remove every trace of Pitcrew from an adopted cluster
      tags: [Life cycle]
      x-role: admin
      parameters: [{$ref: '#/components/parameters/IdempotencyKey'}]
      requestBody:
        content:
          application/json:
            example: {}
            schema:
              type: object
              properties:
                force: {type: boolean}
                dry_run: {$ref: '#/components/schemas/DryRun'}
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                type: object
                required: [changes]
                properties:
                  changes: {type: array, items: {type: string}}
                  left_behind: {type: array, items: {}}
                  repeated: {$ref: '#/components/schemas/Repeated'}
        default: {$ref: '#/components/responses/Failure'}

  /managed-clusters:
    post:
      operationId: postManagedClusters
      summary: Create a cluster
      tags: [Life cycle]
      x-role: admin
      parameters: [{$ref: '#/components/parameters/IdempotencyKey'}]
      requestBody:
        content:
          application/json:
            example: {text: 'name: prod

      ', path: /etc/pitcrew/prod.yaml}
            schema:
              type: object
              required: [text]
              properties:
                text: {type: string, description: A cluster file.}
                path:
                  type: string
                  description: Absolute, on the daemon's host. Relative paths in the file start at its folder.
                dry_run: {$ref: '#/components/schemas/DryRun'}
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/BuildPlan'}}}
        default: {$ref: '#/components/responses/Failure'}

  /clusters/{cluster}/build:
    parameters: [{$ref: '#/components/parameters/Cluster'}]
    get:
      operationId: getBuild
      summary: Show how far creating, applying or terminating has come
      tags: [Life cycle]
      x-role: viewer
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/BuildPlan'}}}
        default: {$ref: '#/components/responses/Failure'}

  /clusters/{cluster}/apply:
    parameters: [{$ref: '#/components/parameters/Cluster'}]
    post:
      operationId: postApply
      summary: Apply a changed cluster file
      tags: [Life cycle]
      x-role: admin
      parameters: [{$ref: '#/components/parameters/IdempotencyKey'}]
      requestBody:
        content:
          application/json:
            example: {text: 'name: prod

      ', path: /etc/pitcrew/prod.yaml}
            schema:
              type: object
              required: [text]
              properties:
                text: {type: string, description: A cluster file.}
                path:
                  type: string
                  description: Absolute, on the daemon's host. Relative paths in the file start at its folder.
                dry_run: {$ref: '#/components/schemas/DryRun'}
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/BuildPlan'}}}
        default: {$ref: '#/components/responses/Failure'}

  /clusters/{cluster}/clone:
    parameters: [{$ref: '#/components/parameters/Cluster'}]
    get:
      operationId: getClone
      summary: Write a file for another cluster of the same shape
      tags: [Life cycle]
      x-role: operator
      parameters: [{name: name, in: query, required: true, example: staging, schema: {type: string}}]
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                type: object
                required: [name, text, left_out]
                properties:
                  name: {type: string}
                  text: {type: string}
                  left_out: {type: array, items: {type: string}}
                  definition: {type: object, description: With the cluster file's keys.}
        default: {$ref: '#/components/responses/Failure'}

  /clusters/{cluster}/terminate:
    parameters: [{$ref: '#/components/parameters/Cluster'}]
    post:
      operationId: postTerminate
      summary: Give up the cluster's machines
      tags: [Life cycle]
      x-role: admin
      parameters: [{$ref: '#/components/parameters/IdempotencyKey'}]
      requestBody:
        content:
          application/json:
            example: {}
            schema:
              type: object
              properties:
                force: {type: boolean, description: 'End running jobs, which the dry run lists.'}
                jobs: {type: array, description: 'From the dry run, to end those jobs only.'}
                forfeit: {type: boolean, description: Give up the rest of a committed term.}
                dry_run: {$ref: '#/components/schemas/DryRun'}
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/Termination'}}}
        default: {$ref: '#/components/responses/Failure'}

  /clusters/{cluster}/delete:
    parameters: [{$ref: '#/components/parameters/Cluster'}]
    post:
      operationId: postDelete
      summary: Terminate the cluster, and delete its data and its record
      tags: [Life cycle]
      x-role: admin
      parameters: [{$ref: '#/components/parameters/IdempotencyKey'}]
      requestBody:
        content:
          application/json:
            example: {}
            schema:
              type: object
              properties:
                force: {type: boolean, description: 'End running jobs, which the dry run lists.'}
                jobs: {type: array, description: 'From the dry run, to end those jobs only.'}
                forfeit: {type: boolean, description: Give up the rest of a committed term.}
                confirm: {type: string, description: The cluster's name.}
                dry_run: {$ref: '#/components/schemas/DryRun'}
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/Termination'}}}
        default: {$ref: '#/components/responses/Failure'}

  /clusters/{cluster}/scale:
    parameters: [{$ref: '#/components/parameters/Cluster'}]
    post:
      operationId: postScale
      summary: Change a pool's size
      tags: [Life cycle]
      x-role: operator
      parameters: [{$ref: '#/components/parameters/IdempotencyKey'}]
      requestBody:
        content:
          application/json:
            example: {pool: hpc, total: 1}
            schema:
              type: object
              properties:
                pool: {type: string}
                total: {type: integer, description: The new number of nodes.}
                min_nodes: {type: integer}
                remove: {$ref: '#/components/schemas/HostRange'}
                force: {type: boolean, description: End the jobs of nodes that leave.}
                vms: {type: object, description: 'From the dry run, to act on those VMs only.'}
                dry_run: {$ref: '#/components/schemas/DryRun'}
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                type: object
                required: [changes]
                properties:
                  changes: {type: array, items: {type: string}}
                  warnings: {type: array, items: {$ref: '#/components/schemas/Finding'}}
                  jobs: {type: array, items: {}}
                  vms: {type: object, description: By node's name., additionalProperties: {}}
                  available: {type: [integer, 'null']}
                  cost:
                    type: object
                    required: [currency, price, hourly_before, hourly_after, hourly_change, text]
                    properties:
                      currency: {type: string}
                      price: {type: [string, 'null']}
                      hourly_before: {type: [string, 'null']}
                      hourly_after: {type: [string, 'null']}
                      hourly_change: {type: [string, 'null']}
                      text: {type: string}
                  pool: {type: string}
                  min_nodes: {type: integer}
                  max_nodes: {type: integer}
                  leaving: {type: array, items: {type: string}}
                  needless: {type: boolean}
                  repeated: {$ref: '#/components/schemas/Repeated'}
        default: {$ref: '#/components/responses/Failure'}

  /clusters/{cluster}/scale/retry:
    parameters: [{$ref: '#/components/parameters/Cluster'}]
    post:
      operationId: postScaleRetry
      summary: Try again at once after a lack of capacity
      tags: [Life cycle]
      x-role: operator
      parameters: [{$ref: '#/components/parameters/IdempotencyKey'}]
      requestBody:
        content:
          application/json:
            example: {}
            schema:
              type: object
              properties:
                pool: {type: string}
                dry_run: {$ref: '#/components/schemas/DryRun'}
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Changes'}}}}
        default: {$ref: '#/components/responses/Failure'}

  /clusters/{cluster}/images:
    parameters: [{$ref: '#/components/parameters/Cluster'}]
    get:
      operationId: getImages
      summary: List the versions of the images in use
      tags: [Upgrades]
      x-role: viewer
      parameters: [{name: family, in: query, schema: {type: string, description: Another image to list.}}]
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                type: object
                required: [families]
                properties:
                  families:
                    type: array
                    items:
                      type: object
                      required: [family, versions, error]
                      properties:
                        family: {type: [string, 'null']}
                        versions:
                          type: array
                          items:
                            type: object
                            required: [version, image, latest, offered, current, used_by, slurm]
                            properties:
                              version: {type: [string, 'null']}
                              image: {type: [string, 'null']}
                              latest: {type: boolean}
                              offered: {type: boolean}
                              current: {type: boolean}
                              used_by: {type: array, items: {type: string}}
                              slurm: {type: [string, 'null']}
                        error: {type: [string, 'null']}
        default: {$ref: '#/components/responses/Failure'}

  /clusters/{cluster}/upgrade/plan:
    parameters: [{$ref: '#/components/parameters/Cluster'}]
    post:
      operationId: postUpgradePlan
      summary: Work out what an upgrade would do
      tags: [Upgrades]
      x-role: operator
      requestBody:
        content:
          application/json:
            example: {image: 2.0.0}
            schema:
              type: object
              required: [image]
              properties:
                image: {type: string, description: 'A version, latest, a URN or an image''s resource id.'}
                pool: {type: string}
                pace: {type: string, enum: [gentle, balanced, fast, window]}
                max_unavailable: {type: string, description: 'A number of nodes, or a percentage.'}
                waive: {type: array, items: {type: string}, description: Checks that may fail.}
                allow_mixed: {type: boolean}
                max_wait: {type: string}
                by: {type: string}
                at: {type: string}
                hours: {type: string}
                soak: {type: string}
                ticket: {type: string}
                expect_kernel: {type: string}
                exclude: {$ref: '#/components/schemas/HostRange'}
                auto_approve: {type: boolean}
                compare: {type: boolean, description: Also forecast every pace.}
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                type: object
                required:
                  [pitcrew_plan, id, cluster, made, options, refusals, warnings, powered_down, scale_sets,
                   basis, target, current, budget, upgrades, nothing_to_do, nodes, jobs, pending_changes,
                   disk, forecast]
                properties:
                  pitcrew_plan: {type: integer}
                  id: {type: string}
                  cluster: {type: string}
                  made: {type: [string, 'null'], format: date-time}
                  options:
                    type: object
                    required:
                      [pool, image, max_unavailable, pace, max_wait, auto_approve, soak, ticket,
                       expect_kernel, waive, exclude, by, at, hours, allow_mixed]
                    properties:
                      pool: {type: string}
                      image: {type: [string, 'null']}
                      max_unavailable: {type: [string, 'null']}
                      pace: {type: [string, 'null']}
                      max_wait: {type: [string, 'null']}
                      auto_approve: {type: boolean}
                      soak: {type: [string, 'null']}
                      ticket: {type: [string, 'null']}
                      expect_kernel: {type: [string, 'null']}
                      waive: {type: array, items: {type: string}}
                      exclude: {type: [string, 'null']}
                      by: {type: [string, 'null']}
                      at: {type: [string, 'null']}
                      hours: {type: [string, 'null']}
                      allow_mixed: {type: boolean}
                  refusals: {type: array, items: {$ref: '#/components/schemas/Finding'}}
                  warnings: {type: array, items: {$ref: '#/components/schemas/Finding'}}
                  powered_down: {type: integer}
                  scale_sets:
                    type: array
                    items:
                      type: object
                      required: [name, id, image]
                      properties:
                        name: {type: string}
                        id: {type: string}
                        image: {type: [string, 'null']}
                  basis: {type: object, description: What the plan rests on. Send it back as it is.}
                  target:
                    type: [object, 'null']
                    required: [image, version]
                    properties:
                      image: {type: [string, 'null']}
                      version: {type: [string, 'null']}
                  current:
                    type: array
                    items:
                      type: object
                      required: [image, nodes, count]
                      properties:
                        image: {type: [string, 'null']}
                        nodes: {type: [string, 'null']}
                        count: {type: integer}
                  budget: {type: integer}
                  upgrades: {type: integer}
                  nothing_to_do: {type: boolean}
                  nodes:
                    type: array
                    items:
                      type: object
                      required: [name, vm_id, scale_set, instance_id, image, action, canary, note, jobs]
                      properties:
                        name: {type: string}
                        vm_id: {type: [string, 'null']}
                        scale_set: {type: string}
                        instance_id: {type: [string, 'null']}
                        image: {type: [string, 'null']}
                        action: {type: [string, 'null']}
                        canary: {type: boolean}
                        note: {type: [string, 'null']}
                        jobs: {type: integer}
                  jobs: {type: array, items: {$ref: '#/components/schemas/Job'}}
                  pending_changes:
                    type: array
                    items:
                      type: object
                      properties:
                        change: {type: [string, 'null']}
                        nodes: {type: string}
                        count: {type: integer}
                  disk:
                    type: [object, 'null']
                    required: [nodes_examined, places, packages, truncated]
                    properties:
                      nodes_examined: {type: integer}
                      places:
                        type: array
                        items:
                          type: object
                          required: [path, files, bytes, node]
                          properties:
                            path: {type: string}
                            files: {type: integer}
                            bytes: {type: integer}
                            node: {type: [string, 'null']}
                      packages: {type: array, items: {}}
                      truncated: {type: boolean}
                  forecast: {oneOf: [{$ref: '#/components/schemas/Forecast'}, {type: 'null'}]}
                  by: {type: [string, 'null']}
                  forecasts:
                    type: object
                    required: [balanced, gentle, fast, window]
                    properties:
                      balanced: {oneOf: [{$ref: '#/components/schemas/Forecast'}, {type: 'null'}]}
                      gentle: {oneOf: [{$ref: '#/components/schemas/Forecast'}, {type: 'null'}]}
                      fast: {oneOf: [{$ref: '#/components/schemas/Forecast'}, {type: 'null'}]}
                      window: {oneOf: [{$ref: '#/components/schemas/Forecast'}, {type: 'null'}]}
        default: {$ref: '#/components/responses/Failure'}

  /clusters/{cluster}/upgrade/start:
    parameters: [{$ref: '#/components/parameters/Cluster'}]
    post:
      operationId: postUpgradeStart
      summary: Start an upgrade
      tags: [Upgrades]
      x-role: admin
      parameters: [{$ref: '#/components/parameters/IdempotencyKey'}]
      requestBody:
        content:
          application/json:
            example: {plan: {}}
            schema:
              type: object
              required: [plan]
              properties:
                plan: {type: object, description: The reply to upgrade/plan.}
                dry_run: {$ref: '#/components/schemas/DryRun'}
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/Progress'}}}
        default: {$ref: '#/components/responses/Failure'}

  /clusters/{cluster}/upgrade:
    parameters: [{$ref: '#/components/parameters/Cluster'}]
    get:
      operationId: getUpgrade
      summary: Show where the latest upgrade stands
      tags: [Upgrades]
      x-role: viewer
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/Progress'}}}
        default: {$ref: '#/components/responses/Failure'}

  /clusters/{cluster}/upgrade/approve:
    parameters: [{$ref: '#/components/parameters/Cluster'}]
    post:
      operationId: postUpgradeApprove
      summary: Go on from the canary
      tags: [Upgrades]
      x-role: operator
      parameters: [{$ref: '#/components/parameters/IdempotencyKey'}]
      requestBody:
        content:
          application/json:
            example: {}
            schema:
              type: object
              properties:
                id: {type: integer, description: 'From the dry run, to steer that upgrade only.'}
                allow_mixed: {type: boolean}
                dry_run: {$ref: '#/components/schemas/DryRun'}
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/Progress'}}}
        default: {$ref: '#/components/responses/Failure'}

  /clusters/{cluster}/upgrade/pause:
    parameters: [{$ref: '#/components/parameters/Cluster'}]
    post:
      operationId: postUpgradePause
      summary: Start no more nodes
      tags: [Upgrades]
      x-role: operator
      parameters: [{$ref: '#/components/parameters/IdempotencyKey'}]
      requestBody:
        content:
          application/json:
            example: {}
            schema:
              type: object
              properties:
                id: {type: integer, description: 'From the dry run, to steer that upgrade only.'}
                dry_run: {$ref: '#/components/schemas/DryRun'}
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/Progress'}}}
        default: {$ref: '#/components/responses/Failure'}

  /clusters/{cluster}/upgrade/resume:
    parameters: [{$ref: '#/components/parameters/Cluster'}]
    post:
      operationId: postUpgradeResume
      summary: Go on after a pause or a failure
      tags: [Upgrades]
      x-role: operator
      parameters: [{$ref: '#/components/parameters/IdempotencyKey'}]
      requestBody:
        content:
          application/json:
            example: {}
            schema:
              type: object
              properties:
                id: {type: integer, description: 'From the dry run, to steer that upgrade only.'}
                max_unavailable: {type: string, description: 'A number of nodes, or a percentage.'}
                waive: {type: array, items: {type: string}, description: Checks that may fail.}
                allow_mixed: {type: boolean}
                dry_run: {$ref: '#/components/schemas/DryRun'}
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/Progress'}}}
        default: {$ref: '#/components/responses/Failure'}

  /clusters/{cluster}/upgrade/rollback:
    parameters: [{$ref: '#/components/parameters/Cluster'}]
    post:
      operationId: postUpgradeRollback
      summary: Put the old image back
      tags: [Upgrades]
      x-role: operator
      parameters: [{$ref: '#/components/parameters/IdempotencyKey'}]
      requestBody:
        content:
          application/json:
            example: {}
            schema:
              type: object
              properties:
                id: {type: integer, description: 'From the dry run, to steer that upgrade only.'}
                max_unavailable: {type: string, description: 'A number of nodes, or a percentage.'}
                waive: {type: array, items: {type: string}, description: Checks that may fail.}
                allow_mixed: {type: boolean}
                dry_run: {$ref: '#/components/schemas/DryRun'}
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/Progress'}}}
        default: {$ref: '#/components/responses/Failure'}

  /clusters/{cluster}/upgrade/cancel:
    parameters: [{$ref: '#/components/parameters/Cluster'}]
    post:
      operationId: postUpgradeCancel
      summary: End the upgrade where it is
      tags: [Upgrades]
      x-role: operator
      parameters: [{$ref: '#/components/parameters/IdempotencyKey'}]
      requestBody:
        content:
          application/json:
            example: {}
            schema:
              type: object
              properties:
                id: {type: integer, description: 'From the dry run, to steer that upgrade only.'}
                dry_run: {$ref: '#/components/schemas/DryRun'}
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/Progress'}}}
        default: {$ref: '#/components/responses/Failure'}

  /clusters/{cluster}/upgrade/timeline:
    parameters: [{$ref: '#/components/parameters/Cluster'}]
    get:
      operationId: getUpgradeTimeline
      summary: List each node's steps and jobs during the latest upgrade
      tags: [Upgrades]
      x-role: viewer
      parameters:
        - {name: nodes, in: query, schema: {$ref: '#/components/schemas/HostRange'}}
        - {name: offset, in: query, schema: {type: integer}}
        - {name: limit, in: query, schema: {type: integer, description: Of nodes. More than 500 counts as 500., default: 500}}
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                type: object
                required: [from, until, total, nodes]
                properties:
                  from: {type: [string, 'null'], format: date-time}
                  until: {type: [string, 'null'], format: date-time}
                  total: {type: integer}
                  nodes:
                    type: array
                    items:
                      type: object
                      required: [name, steps, jobs]
                      properties:
                        name: {type: string}
                        steps:
                          type: array
                          items:
                            type: object
                            required: [step, time, text]
                            properties:
                              step: {type: string}
                              time: {type: string, format: date-time}
                              text: {type: string}
                        jobs:
                          type: array
                          items:
                            type: object
                            required: [id, user, name, started, ended]
                            properties:
                              id: {type: string}
                              user: {type: [string, 'null']}
                              name: {type: string}
                              started: {type: [string, 'null'], format: date-time}
                              ended: {type: [string, 'null'], format: date-time}
        default: {$ref: '#/components/responses/Failure'}

  /clusters/{cluster}/upgrade/record:
    parameters: [{$ref: '#/components/parameters/Cluster'}]
    get:
      operationId: getUpgradeRecord
      summary: Give the evidence for a change ticket
      tags: [Upgrades]
      x-role: viewer
      parameters: [{name: id, in: query, schema: {type: integer, description: Of an earlier upgrade.}}]
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                type: object
                required:
                  [id, state, ended, needs_person, why, trouble, pool, image, version, max_unavailable, pace,
                   ticket, started_at, ended_at, allow_mixed, by, deadline_lost, window, hours, waiting_job,
                   refusal, long_jobs, asked_by, approved_by, approved_at, waivers, plan, nodes,
                   still_on_old_image, forecast, outcome, cluster, events]
                properties:
                  id: {type: integer}
                  state: {type: string}
                  ended: {type: boolean}
                  needs_person: {type: boolean}
                  why: {type: [string, 'null']}
                  trouble: {type: [string, 'null']}
                  pool: {type: string}
                  image: {type: [string, 'null']}
                  version: {type: [string, 'null']}
                  max_unavailable: {type: [string, 'null']}
                  pace: {type: [string, 'null']}
                  ticket: {type: [string, 'null']}
                  started_at: {type: [string, 'null'], format: date-time}
                  ended_at: {type: [string, 'null'], format: date-time}
                  allow_mixed: {type: boolean}
                  by: {type: [string, 'null']}
                  deadline_lost: {type: boolean}
                  turned_by_fault: {type: boolean, description: It rolled back by itself.}
                  window: {type: [string, 'null']}
                  hours: {type: [string, 'null']}
                  waiting_job: {type: [string, 'null']}
                  refusal: {type: [string, 'null']}
                  long_jobs:
                    type: array
                    items:
                      type: object
                      properties:
                        id: {type: string}
                        user: {type: [string, 'null']}
                        nodes: {type: [string, 'null']}
                        step: {type: string}
                  asked_by: {type: [string, 'null']}
                  approved_by: {type: [string, 'null']}
                  approved_at: {type: [string, 'null'], format: date-time}
                  waivers: {type: array, items: {type: string}}
                  plan:
                    type: [object, 'null']
                    description: Its options, warnings and forecast, as the plan had them.
                  nodes:
                    type: array
                    items:
                      type: object
                      required: [name, vm_id, state, canary, note, old_image, before, after, pit_stops]
                      properties:
                        name: {type: string}
                        vm_id: {type: [string, 'null']}
                        state: {type: string}
                        canary: {type: boolean}
                        note: {type: [string, 'null']}
                        old_image: {type: [string, 'null']}
                        before: {oneOf: [{$ref: '#/components/schemas/Evidence'}, {type: 'null'}]}
                        after: {oneOf: [{$ref: '#/components/schemas/Evidence'}, {type: 'null'}]}
                        pit_stops:
                          type: array
                          items:
                            type: object
                            required:
                              [id, purpose, image, outcome, summary, started_at, ended_at, before, at_failure,
                               after, latest_model_applied, failure, held_for, at_fault, not_probed, logs]
                            properties:
                              id: {type: integer}
                              purpose: {type: [string, 'null']}
                              image: {type: [string, 'null']}
                              outcome: {type: [string, 'null']}
                              summary: {type: [string, 'null']}
                              started_at: {type: [string, 'null'], format: date-time}
                              ended_at: {type: [string, 'null'], format: date-time}
                              before: {oneOf: [{$ref: '#/components/schemas/Evidence'}, {type: 'null'}]}
                              at_failure: {oneOf: [{$ref: '#/components/schemas/Evidence'}, {type: 'null'}]}
                              after: {oneOf: [{$ref: '#/components/schemas/Evidence'}, {type: 'null'}]}
                              latest_model_applied:
                                type: [object, 'null']
                                required: [before, after]
                                properties:
                                  before: {type: boolean}
                                  after: {type: boolean}
                              failure:
                                type: [object, 'null']
                                properties:
                                  check: {type: [string, 'null']}
                                  detail: {type: [string, 'null']}
                              held_for:
                                type: [object, 'null']
                                properties:
                                  check: {type: [string, 'null']}
                                  detail: {type: [string, 'null']}
                              at_fault: {type: [string, 'null']}
                              not_probed: {type: [string, 'null']}
                              logs: {type: array, items: {type: string}}
                  still_on_old_image: {type: array, items: {type: string}}
                  forecast: {oneOf: [{$ref: '#/components/schemas/Forecast'}, {type: 'null'}]}
                  outcome: {$ref: '#/components/schemas/Outcome'}
                  cluster: {type: string}
                  events: {type: array, items: {$ref: '#/components/schemas/Entry'}}
        default: {$ref: '#/components/responses/Failure'}

  /clusters/{cluster}/upgrade/scheduler:
    parameters: [{$ref: '#/components/parameters/Cluster'}]
    post:
      operationId: postUpgradeScheduler
      summary: Upgrade the scheduler's image
      tags: [Upgrades]
      x-role: admin
      parameters: [{$ref: '#/components/parameters/IdempotencyKey'}]
      requestBody:
        content:
          application/json:
            example: {image: 2.0.0}
            schema:
              type: object
              required: [image]
              properties:
                image: {type: string}
                drain: {type: boolean, description: Wait until no job runs.}
                force: {type: boolean, description: 'End running jobs, which the dry run lists.'}
                jobs: {type: array, description: 'From the dry run, to end those jobs only.'}
                dry_run: {$ref: '#/components/schemas/DryRun'}
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/ServicePlan'}}}
        default: {$ref: '#/components/responses/Failure'}

  /clusters/{cluster}/upgrade/login:
    parameters: [{$ref: '#/components/parameters/Cluster'}]
    post:
      operationId: postUpgradeLogin
      summary: Upgrade the login nodes' image
      tags: [Upgrades]
      x-role: admin
      parameters: [{$ref: '#/components/parameters/IdempotencyKey'}]
      requestBody:
        content:
          application/json:
            example: {image: 2.0.0}
            schema:
              type: object
              required: [image]
              properties:
                image: {type: string}
                force: {type: boolean, description: 'End running jobs, which the dry run lists.'}
                jobs: {type: array, description: 'From the dry run, to end those jobs only.'}
                dry_run: {$ref: '#/components/schemas/DryRun'}
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/ServicePlan'}}}
        default: {$ref: '#/components/responses/Failure'}

  /clusters/{cluster}/restart:
    parameters: [{$ref: '#/components/parameters/Cluster'}]
    post:
      operationId: postRestart
      summary: Restart the whole cluster
      tags: [Upgrades]
      x-role: operator
      parameters: [{$ref: '#/components/parameters/IdempotencyKey'}]
      requestBody:
        content:
          application/json:
            example: {}
            schema:
              type: object
              properties:
                force: {type: boolean, description: 'End running jobs, which the dry run lists.'}
                jobs: {type: array, description: 'From the dry run, to end those jobs only.'}
                dry_run: {$ref: '#/components/schemas/DryRun'}
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/ServicePlan'}}}
        default: {$ref: '#/components/responses/Failure'}

  /clusters/{cluster}/restart/workers:
    parameters: [{$ref: '#/components/parameters/Cluster'}]
    post:
      operationId: postRestartWorkers
      summary: Restart all workers
      tags: [Upgrades]
      x-role: operator
      parameters: [{$ref: '#/components/parameters/IdempotencyKey'}]
      requestBody:
        content:
          application/json:
            example: {}
            schema:
              type: object
              properties:
                force: {type: boolean, description: 'End running jobs, which the dry run lists.'}
                jobs: {type: array, description: 'From the dry run, to end those jobs only.'}
                dry_run: {$ref: '#/components/schemas/DryRun'}
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/ServicePlan'}}}
        default: {$ref: '#/components/responses/Failure'}

  /clusters/{cluster}/restart/login:
    parameters: [{$ref: '#/components/parameters/Cluster'}]
    post:
      operationId: postRestartLogin
      summary: Restart the login nodes
      tags: [Upgrades]
      x-role: operator
      parameters: [{$ref: '#/components/parameters/IdempotencyKey'}]
      requestBody:
        content:
          application/json:
            example: {}
            schema:
              type: object
              properties:
                force: {type: boolean, description: 'End running jobs, which the dry run lists.'}
                jobs: {type: array, description: 'From the dry run, to end those jobs only.'}
                dry_run: {$ref: '#/components/schemas/DryRun'}
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/ServicePlan'}}}
        default: {$ref: '#/components/responses/Failure'}

  /clusters/{cluster}/service:
    parameters: [{$ref: '#/components/parameters/Cluster'}]
    get:
      operationId: getService
      summary: Show the latest restart, or upgrade of the scheduler or login nodes
      tags: [Upgrades]
      x-role: viewer
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                type: object
                required: [state]
                properties:
                  id: {type: integer}
                  kind: {type: string}
                  state: {type: string, description: 'If there has been none, `none`, and no other field is given'}
                  why: {type: [string, 'null']}
                  asked_by: {type: [string, 'null']}
                  image: {type: [string, 'null']}
                  old_image: {type: [string, 'null']}
                  started: {type: [string, 'null'], format: date-time}
                  ended: {type: [string, 'null'], format: date-time}
                  live: {type: boolean}
                  holds_cluster: {type: boolean}
                  restarted: {type: integer}
                  missed: {type: array, items: {type: string}}
        default: {$ref: '#/components/responses/Failure'}

  /clusters/{cluster}/service/cancel:
    parameters: [{$ref: '#/components/parameters/Cluster'}]
    post:
      operationId: postServiceCancel
      summary: Call that off
      tags: [Upgrades]
      x-role: operator
      parameters: [{$ref: '#/components/parameters/IdempotencyKey'}]
      requestBody:
        content:
          application/json:
            example: {}
            schema:
              type: object
              properties:
                dry_run: {$ref: '#/components/schemas/DryRun'}
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/ServicePlan'}}}
        default: {$ref: '#/components/responses/Failure'}

  /clusters/{cluster}/nodes/detail:
    parameters: [{$ref: '#/components/parameters/Cluster'}]
    get:
      operationId: getNodesDetail
      summary: Show a node's checks, jobs, boot stages and Xid events
      tags: [Nodes]
      x-role: viewer
      parameters: [{name: node, in: query, required: true, example: prod-hpc-1, schema: {type: string}}]
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                type: object
                required: [name, evidence, stages, jobs, partitions, xids]
                properties:
                  name: {type: string}
                  evidence: {oneOf: [{$ref: '#/components/schemas/Evidence'}, {type: 'null'}]}
                  stages: {type: array, items: {$ref: '#/components/schemas/Stage'}}
                  jobs: {type: array, items: {$ref: '#/components/schemas/Job'}}
                  partitions: {type: array, items: {type: string}}
                  xids:
                    type: array
                    items:
                      type: object
                      properties:
                        time: {type: string, format: date-time}
                        text: {type: string}
        default: {$ref: '#/components/responses/Failure'}

  /clusters/{cluster}/nodes/gpus:
    parameters: [{$ref: '#/components/parameters/Cluster'}]
    get:
      operationId: getNodesGpus
      summary: Ask a node how busy its GPUs are
      tags: [Nodes]
      x-role: viewer
      parameters: [{name: node, in: query, required: true, example: prod-hpc-1, schema: {type: string}}]
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                type: object
                required: [gpus]
                properties:
                  gpus:
                    type: array
                    items:
                      type: object
                      required: [index, name, utilization, memory_used_mib, memory_total_mib, temperature]
                      properties:
                        index: {type: [integer, 'null']}
                        name: {type: string}
                        utilization: {type: [integer, 'null']}
                        memory_used_mib: {type: [integer, 'null']}
                        memory_total_mib: {type: [integer, 'null']}
                        temperature: {type: [integer, 'null']}
        default: {$ref: '#/components/responses/Failure'}

  /clusters/{cluster}/nodes/logs:
    parameters: [{$ref: '#/components/parameters/Cluster'}]
    get:
      operationId: getNodesLogs
      summary: Fetch a node's logs, or failing that its serial console
      tags: [Nodes]
      x-role: operator
      parameters: [{name: node, in: query, required: true, example: prod-hpc-1, schema: {type: string}}]
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                type: object
                required: [source, text]
                properties:
                  source: {type: [string, 'null']}
                  text: {type: string}
        default: {$ref: '#/components/responses/Failure'}

  /clusters/{cluster}/nodes/history:
    parameters: [{$ref: '#/components/parameters/Cluster'}]
    get:
      operationId: getNodesHistory
      summary: List the repairs, failed jobs and upgrades of nodes
      tags: [Nodes]
      x-role: viewer
      parameters:
        - {name: nodes, in: query, required: true, example: prod-hpc-1, schema: {$ref: '#/components/schemas/HostRange'}}
        - {name: limit, in: query, schema: {type: integer}}
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                type: object
                required: [nodes]
                properties:
                  nodes:
                    type: array
                    items:
                      type: object
                      required: [name, vms, entries, omitted]
                      properties:
                        name: {type: string}
                        vms:
                          type: array
                          items:
                            type: object
                            required: [vm_id, host, present, lemon]
                            properties:
                              vm_id: {type: [string, 'null']}
                              host: {type: [string, 'null']}
                              present: {type: boolean}
                              lemon: {type: boolean}
                        entries:
                          type: array
                          items:
                            type: object
                            required: [time, kind]
                            properties:
                              time: {type: string, format: date-time}
                              kind: {type: string}
                              repair: {$ref: '#/components/schemas/Repair'}
                              upgrade:
                                type: [object, 'null']
                                required:
                                  [upgrade, node, vm_id, purpose, image, step, result, why, check, detail,
                                   started, ended]
                                properties:
                                  upgrade: {type: [integer, 'null']}
                                  node: {type: [string, 'null']}
                                  vm_id: {type: [string, 'null']}
                                  purpose: {type: [string, 'null']}
                                  image: {type: [string, 'null']}
                                  step: {type: string}
                                  result: {type: [string, 'null']}
                                  why: {type: [string, 'null']}
                                  check: {type: [string, 'null']}
                                  detail: {type: [string, 'null']}
                                  started: {type: [string, 'null'], format: date-time}
                                  ended: {type: [string, 'null'], format: date-time}
                              job: {$ref: '#/components/schemas/FailedJob'}
                        omitted: {type: integer}
        default: {$ref: '#/components/responses/Failure'}

  /clusters/{cluster}/nodes/check:
    parameters: [{$ref: '#/components/parameters/Cluster'}]
    post:
      operationId: postNodesCheck
      summary: Check nodes now
      tags: [Nodes]
      x-role: operator
      parameters: [{$ref: '#/components/parameters/IdempotencyKey'}]
      requestBody:
        content:
          application/json:
            example: {nodes: prod-hpc-1}
            schema:
              type: object
              required: [nodes]
              properties:
                nodes: {$ref: '#/components/schemas/HostRange'}
                dry_run: {$ref: '#/components/schemas/DryRun'}
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                type: object
                properties:
                  changes: {type: array, items: {type: string}}
                  nodes:
                    type: array
                    items:
                      type: [object, string]
                      required: [name, vm_id, repair, result, note, checks]
                      properties:
                        name: {type: string}
                        vm_id: {type: [string, 'null']}
                        repair: {description: 'Its repair, if it has one.'}
                        result: {type: [string, 'null']}
                        note: {type: [string, 'null']}
                        checks: {type: array, items: {$ref: '#/components/schemas/Check'}}
                  vms: {type: object, description: By node's name., additionalProperties: {}}
                  healthy: {type: boolean}
                  mode: {type: [string, 'null']}
                  repeated: {$ref: '#/components/schemas/Repeated'}
        default: {$ref: '#/components/responses/Failure'}

  /clusters/{cluster}/nodes/drain:
    parameters: [{$ref: '#/components/parameters/Cluster'}]
    post:
      operationId: postNodesDrain
      summary: Close nodes to new jobs
      tags: [Nodes]
      x-role: operator
      parameters: [{$ref: '#/components/parameters/IdempotencyKey'}]
      requestBody:
        content:
          application/json:
            example: {nodes: prod-hpc-1, reason: a look at its fans}
            schema:
              type: object
              required: [nodes]
              properties:
                nodes: {$ref: '#/components/schemas/HostRange'}
                reason: {type: string}
                vms: {type: object, description: 'From the dry run, to act on those VMs only.'}
                dry_run: {$ref: '#/components/schemas/DryRun'}
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                type: object
                required: [changes]
                properties:
                  changes: {type: array, items: {type: string}}
                  jobs: {type: array, items: {$ref: '#/components/schemas/Job'}}
                  vms: {type: object, description: By node's name., additionalProperties: {}}
                  nodes: {type: array, items: {type: string}}
                  needless: {type: boolean}
                  repeated: {$ref: '#/components/schemas/Repeated'}
        default: {$ref: '#/components/responses/Failure'}

  /clusters/{cluster}/nodes/resume:
    parameters: [{$ref: '#/components/parameters/Cluster'}]
    post:
      operationId: postNodesResume
      summary: Verify held or drained nodes, and reopen those that pass
      tags: [Nodes]
      x-role: operator
      parameters: [{$ref: '#/components/parameters/IdempotencyKey'}]
      requestBody:
        content:
          application/json:
            example: {nodes: prod-hpc-1}
            schema:
              type: object
              required: [nodes]
              properties:
                nodes: {$ref: '#/components/schemas/HostRange'}
                waive: {type: array, items: {type: string}, description: Checks that may fail.}
                dry_run: {$ref: '#/components/schemas/DryRun'}
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                type: object
                required: [changes]
                properties:
                  changes: {type: array, items: {type: string}}
                  nodes: {type: array, items: {type: string}}
                  repeated: {$ref: '#/components/schemas/Repeated'}
        default: {$ref: '#/components/responses/Failure'}

  /clusters/{cluster}/nodes/deep-check:
    parameters: [{$ref: '#/components/parameters/Cluster'}]
    post:
      operationId: postNodesDeepCheck
      summary: Run the deep checks on nodes once they are empty
      tags: [Nodes]
      x-role: operator
      parameters: [{$ref: '#/components/parameters/IdempotencyKey'}]
      requestBody:
        content:
          application/json:
            example: {nodes: prod-hpc-1}
            schema:
              type: object
              required: [nodes]
              properties:
                nodes: {$ref: '#/components/schemas/HostRange'}
                vms: {type: object, description: 'From the dry run, to act on those VMs only.'}
                dry_run: {$ref: '#/components/schemas/DryRun'}
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/RepairRequest'}}}
        default: {$ref: '#/components/responses/Failure'}

  /clusters/{cluster}/nodes/reboot:
    parameters: [{$ref: '#/components/parameters/Cluster'}]
    post:
      operationId: postNodesReboot
      summary: Reboot nodes once they are empty
      tags: [Nodes]
      x-role: operator
      parameters: [{$ref: '#/components/parameters/IdempotencyKey'}]
      requestBody:
        content:
          application/json:
            example: {nodes: prod-hpc-1}
            schema:
              type: object
              required: [nodes]
              properties:
                nodes: {$ref: '#/components/schemas/HostRange'}
                vms: {type: object, description: 'From the dry run, to act on those VMs only.'}
                dry_run: {$ref: '#/components/schemas/DryRun'}
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/RepairRequest'}}}
        default: {$ref: '#/components/responses/Failure'}

  /clusters/{cluster}/nodes/reimage:
    parameters: [{$ref: '#/components/parameters/Cluster'}]
    post:
      operationId: postNodesReimage
      summary: Wipe nodes' OS disks once they are empty
      tags: [Nodes]
      x-role: operator
      parameters: [{$ref: '#/components/parameters/IdempotencyKey'}]
      requestBody:
        content:
          application/json:
            example: {nodes: prod-hpc-1}
            schema:
              type: object
              required: [nodes]
              properties:
                nodes: {$ref: '#/components/schemas/HostRange'}
                vms: {type: object, description: 'From the dry run, to act on those VMs only.'}
                dry_run: {$ref: '#/components/schemas/DryRun'}
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/RepairRequest'}}}
        default: {$ref: '#/components/responses/Failure'}

  /clusters/{cluster}/nodes/replace:
    parameters: [{$ref: '#/components/parameters/Cluster'}]
    post:
      operationId: postNodesReplace
      summary: Replace nodes' VMs once they are empty
      tags: [Nodes]
      x-role: operator
      parameters: [{$ref: '#/components/parameters/IdempotencyKey'}]
      requestBody:
        content:
          application/json:
            example: {nodes: prod-hpc-1}
            schema:
              type: object
              required: [nodes]
              properties:
                nodes: {$ref: '#/components/schemas/HostRange'}
                vms: {type: object, description: 'From the dry run, to act on those VMs only.'}
                dry_run: {$ref: '#/components/schemas/DryRun'}
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/RepairRequest'}}}
        default: {$ref: '#/components/responses/Failure'}

  /clusters/{cluster}/nodes/cancel:
    parameters: [{$ref: '#/components/parameters/Cluster'}]
    post:
      operationId: postNodesCancel
      summary: Call off such a request that still waits
      tags: [Nodes]
      x-role: operator
      parameters: [{$ref: '#/components/parameters/IdempotencyKey'}]
      requestBody:
        content:
          application/json:
            example: {nodes: prod-hpc-1}
            schema:
              type: object
              required: [nodes]
              properties:
                nodes: {$ref: '#/components/schemas/HostRange'}
                vms: {type: object, description: 'From the dry run, to act on those VMs only.'}
                dry_run: {$ref: '#/components/schemas/DryRun'}
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/RepairRequest'}}}
        default: {$ref: '#/components/responses/Failure'}

  /clusters/{cluster}/nodes/trust:
    parameters: [{$ref: '#/components/parameters/Cluster'}]
    post:
      operationId: postNodesTrust
      summary: Accept changed host keys
      tags: [Nodes]
      x-role: admin
      parameters: [{$ref: '#/components/parameters/IdempotencyKey'}]
      requestBody:
        content:
          application/json:
            example: {nodes: prod-hpc-1}
            schema:
              type: object
              required: [nodes]
              properties:
                nodes: {$ref: '#/components/schemas/HostRange'}
                keys: {type: object, description: 'From the dry run, to accept those keys only.'}
                dry_run: {$ref: '#/components/schemas/DryRun'}
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                type: object
                required: [changes]
                properties:
                  changes: {type: array, items: {type: string}}
                  keys:
                    type: object
                    description: By VM's id.
                    additionalProperties: {type: [string, 'null']}
                  repeated: {$ref: '#/components/schemas/Repeated'}
        default: {$ref: '#/components/responses/Failure'}

  /clusters/{cluster}/recover:
    parameters: [{$ref: '#/components/parameters/Cluster'}]
    post:
      operationId: postRecover
      summary: After a restore, compare the journal with the world, and let work go on
      tags: [Clusters]
      x-role: admin
      parameters: [{$ref: '#/components/parameters/IdempotencyKey'}]
      requestBody:
        content:
          application/json:
            example: {}
            schema:
              type: object
              properties:
                force: {type: boolean, description: Go on in spite of the obstacles.}
                keys: {type: object, description: 'From the dry run, to accept those host keys only.'}
                dry_run: {$ref: '#/components/schemas/DryRun'}
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                type: object
                required: [changes, obstacles, keys]
                properties:
                  changes: {type: array, items: {type: string}}
                  obstacles: {type: array, items: {type: string}}
                  keys:
                    type: object
                    description: Host keys that have changed, by VM's id.
                    additionalProperties: {type: string}
                  needless: {type: boolean}
                  repeated: {$ref: '#/components/schemas/Repeated'}
        default: {$ref: '#/components/responses/Failure'}

  /clusters/{cluster}/repairs:
    parameters: [{$ref: '#/components/parameters/Cluster'}]
    get:
      operationId: getRepairs
      summary: Show repairs, sick nodes, lemons and the breaker
      tags: [Health]
      x-role: viewer
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                type: object
                required:
                  [cluster, mode, report, replace, breaker, repairs, observed, ended, sick, lemons, group,
                   messages]
                properties:
                  cluster: {type: string}
                  mode: {type: [string, 'null']}
                  report: {type: boolean}
                  replace: {type: boolean}
                  breaker: {$ref: '#/components/schemas/Breaker'}
                  repairs: {type: array, items: {$ref: '#/components/schemas/Repair'}}
                  observed: {type: array, items: {$ref: '#/components/schemas/Repair'}}
                  ended: {type: array, items: {$ref: '#/components/schemas/Repair'}}
                  sick:
                    type: array
                    items:
                      type: object
                      properties:
                        node: {type: string}
                        vm_id: {type: string}
                        trouble: {type: [string, 'null']}
                        since: {type: [string, 'null']}
                  lemons:
                    type: array
                    items:
                      type: object
                      properties:
                        node: {type: string}
                        vm_id: {type: string}
                        host: {type: [string, 'null']}
                        users: {type: array, items: {type: string}}
                  group: {type: [object, 'null'], description: A deep check across nodes.}
                  messages:
                    type: array
                    items:
                      type: object
                      required:
                        [name, format, queued, next_attempt, last_success, last_failure, last_error, given_up]
                      properties:
                        name: {type: string}
                        format: {type: [string, 'null']}
                        queued: {type: integer}
                        next_attempt: {type: [string, 'null']}
                        last_success: {type: [string, 'null'], format: date-time}
                        last_failure: {type: [string, 'null']}
                        last_error: {type: [string, 'null']}
                        given_up: {type: integer}
        default: {$ref: '#/components/responses/Failure'}

  /clusters/{cluster}/repairs/requested:
    parameters: [{$ref: '#/components/parameters/Cluster'}]
    get:
      operationId: getRepairsRequested
      summary: Show how requested repairs stand
      tags: [Health]
      x-role: viewer
      parameters: [{name: ids, in: query, schema: {type: string, description: With commas between them.}}]
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                type: object
                required: [repairs, group]
                properties:
                  repairs: {type: array, items: {$ref: '#/components/schemas/Repair'}}
                  group: {type: [object, 'null'], description: A deep check across nodes.}
        default: {$ref: '#/components/responses/Failure'}

  /clusters/{cluster}/repairs/reset:
    parameters: [{$ref: '#/components/parameters/Cluster'}]
    post:
      operationId: postRepairsReset
      summary: Close the breaker
      tags: [Health]
      x-role: operator
      parameters: [{$ref: '#/components/parameters/IdempotencyKey'}]
      requestBody:
        content:
          application/json:
            example: {}
            schema:
              type: object
              properties:
                dry_run: {$ref: '#/components/schemas/DryRun'}
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                type: object
                required: [changes]
                properties:
                  changes: {type: array, items: {type: string}}
                  needless: {type: boolean}
                  repeated: {$ref: '#/components/schemas/Repeated'}
        default: {$ref: '#/components/responses/Failure'}

  /clusters/{cluster}/jobs:
    parameters: [{$ref: '#/components/parameters/Cluster'}]
    get:
      operationId: getJobs
      summary: List failed jobs, and whose fault each was
      tags: [Health]
      x-role: viewer
      parameters: [{name: limit, in: query, schema: {type: integer}}]
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {type: array, items: {$ref: '#/components/schemas/FailedJob'}}}}
        default: {$ref: '#/components/responses/Failure'}

  /clusters/{cluster}/report:
    parameters: [{$ref: '#/components/parameters/Cluster'}]
    get:
      operationId: getReport
      summary: Give each node's checks, repairs and result
      tags: [Health]
      x-role: viewer
      parameters:
        - {name: since, in: query, schema: {type: string, description: A duration.}}
        - {name: format, in: query, schema: {type: string, description: The reply is then that text., enum: [html, csv]}}
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                type: object
                properties:
                  cluster: {type: string}
                  time: {type: string, format: date-time}
                  since: {type: [string, 'null'], format: date-time}
                  mode: {type: [string, 'null']}
                  nodes:
                    type: array
                    items:
                      type: object
                      required:
                        [name, pool, vm_id, host, lemon, first_result, final_result, checked, checks, repairs]
                      properties:
                        name: {type: string}
                        pool: {type: string}
                        vm_id: {type: [string, 'null']}
                        host: {type: [string, 'null']}
                        lemon: {type: boolean}
                        first_result: {type: [string, 'null']}
                        final_result: {type: [string, 'null']}
                        checked: {type: [string, 'null'], format: date-time}
                        checks:
                          type: array
                          items:
                            type: object
                            required: [name, first, final]
                            properties:
                              name: {type: string}
                              first:
                                type: [object, 'null']
                                required: [status, detail, fault, action, value]
                                properties:
                                  status: {type: string}
                                  detail: {type: [string, 'null']}
                                  fault: {type: [string, 'null']}
                                  action: {type: [string, 'null']}
                                  value: {type: [number, 'null']}
                              final:
                                type: [object, 'null']
                                required: [status, detail, fault, action, value]
                                properties:
                                  status: {type: string}
                                  detail: {type: [string, 'null']}
                                  fault: {type: [string, 'null']}
                                  action: {type: [string, 'null']}
                                  value: {type: [number, 'null']}
                        repairs: {type: array, items: {$ref: '#/components/schemas/Repair'}}
                  text: {type: string}
        default: {$ref: '#/components/responses/Failure'}

  /clusters/{cluster}/notify/test:
    parameters: [{$ref: '#/components/parameters/Cluster'}]
    post:
      operationId: postNotifyTest
      summary: Send a test message to each webhook
      tags: [Health]
      x-role: operator
      parameters: [{$ref: '#/components/parameters/IdempotencyKey'}]
      requestBody:
        content:
          application/json:
            example: {}
            schema:
              type: object
              properties:
                webhook: {type: string, description: Only to the one of this name.}
                dry_run: {$ref: '#/components/schemas/DryRun'}
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                type: object
                properties:
                  changes: {type: array, items: {type: string}}
                  webhooks:
                    type: array
                    items:
                      type: object
                      required: [name, format, delivered, error, remedy]
                      properties:
                        name: {type: string}
                        format: {type: [string, 'null']}
                        delivered: {type: boolean}
                        error: {type: [string, 'null']}
                        remedy: {type: [string, 'null']}
                  repeated: {$ref: '#/components/schemas/Repeated'}
        default: {$ref: '#/components/responses/Failure'}

  /clusters/{cluster}/hooks:
    parameters: [{$ref: '#/components/parameters/Cluster'}]
    get:
      operationId: getHooks
      summary: Show whether the hooks are installed
      tags: [Health]
      x-role: operator
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Hooks'}}}}
        default: {$ref: '#/components/responses/Failure'}

  /clusters/{cluster}/hooks/install:
    parameters: [{$ref: '#/components/parameters/Cluster'}]
    post:
      operationId: postHooksInstall
      summary: Install the hooks
      tags: [Health]
      x-role: admin
      parameters: [{$ref: '#/components/parameters/IdempotencyKey'}]
      requestBody:
        content:
          application/json:
            example: {}
            schema:
              type: object
              properties:
                force: {type: boolean}
                dry_run: {$ref: '#/components/schemas/DryRun'}
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Hooks'}}}}
        default: {$ref: '#/components/responses/Failure'}

  /clusters/{cluster}/hooks/remove:
    parameters: [{$ref: '#/components/parameters/Cluster'}]
    post:
      operationId: postHooksRemove
      summary: Remove the hooks
      tags: [Health]
      x-role: admin
      parameters: [{$ref: '#/components/parameters/IdempotencyKey'}]
      requestBody:
        content:
          application/json:
            example: {}
            schema:
              type: object
              properties:
                dry_run: {$ref: '#/components/schemas/DryRun'}
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Hooks'}}}}
        default: {$ref: '#/components/responses/Failure'}

  /clusters/{cluster}/setup:
    parameters: [{$ref: '#/components/parameters/Cluster'}]
    get:
      operationId: getSetup
      summary: Show how far each machine's set-up has come
      tags: [Configuration]
      x-role: viewer
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                type: object
                required: [version, settled, machines, undone, site_conf]
                properties:
                  version: {type: integer}
                  settled: {type: boolean}
                  machines: {type: array, items: {$ref: '#/components/schemas/MachineSetup'}}
                  undone: {type: [object, 'null'], description: The latest change that was undone.}
                  site_conf: {type: [string, 'null']}
        default: {$ref: '#/components/responses/Failure'}

  /clusters/{cluster}/reconfigure:
    parameters: [{$ref: '#/components/parameters/Cluster'}]
    post:
      operationId: postReconfigure
      summary: Put the stored configuration on every machine again
      tags: [Configuration]
      x-role: operator
      parameters: [{$ref: '#/components/parameters/IdempotencyKey'}]
      requestBody:
        content:
          application/json:
            example: {}
            schema:
              type: object
              properties:
                dry_run: {$ref: '#/components/schemas/DryRun'}
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                type: object
                required: [changes]
                properties:
                  changes: {type: array, items: {type: string}}
                  machines:
                    type: array
                    items:
                      type: object
                      required: [name, drifted, failure]
                      properties:
                        name: {type: string}
                        drifted: {type: array, items: {type: string}}
                        failure: {type: [string, 'null']}
                  site_conf: {type: [string, 'null']}
                  repeated: {$ref: '#/components/schemas/Repeated'}
        default: {$ref: '#/components/responses/Failure'}

  /clusters/{cluster}/access:
    parameters: [{$ref: '#/components/parameters/Cluster'}]
    get:
      operationId: getAccess
      summary: Give each machine's addresses and host key
      tags: [Configuration]
      x-role: admin
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                type: object
                required: [cluster, account, own_account, own_key_file, port, jump_host, machines]
                properties:
                  cluster: {type: string}
                  account: {type: [string, 'null']}
                  own_account: {type: [string, 'null']}
                  own_key_file: {type: [string, 'null']}
                  port: {type: integer}
                  jump_host: {type: [string, 'null']}
                  machines:
                    type: array
                    items:
                      type: object
                      required: [name, role, address, public_address, host_key]
                      properties:
                        name: {type: string}
                        role: {type: string}
                        address: {type: [string, 'null']}
                        public_address: {type: [string, 'null']}
                        host_key: {type: [string, 'null']}
        default: {$ref: '#/components/responses/Failure'}

  /clusters/{cluster}/keys:
    parameters: [{$ref: '#/components/parameters/Cluster'}]
    get:
      operationId: getKeys
      summary: List the administrator's public keys
      tags: [Configuration]
      x-role: viewer
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                type: object
                required: [account, public_keys]
                properties:
                  account: {type: [string, 'null']}
                  public_keys: {type: array, items: {$ref: '#/components/schemas/PublicKey'}}
        default: {$ref: '#/components/responses/Failure'}

  /clusters/{cluster}/keys/set:
    parameters: [{$ref: '#/components/parameters/Cluster'}]
    post:
      operationId: postKeysSet
      summary: Replace them
      tags: [Configuration]
      x-role: admin
      parameters: [{$ref: '#/components/parameters/IdempotencyKey'}]
      requestBody:
        content:
          application/json:
            example:
              public_keys:
                [ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIHOEVxRFBVzkzlFGmhKn/l+QsCuLZ/slIRYwSb8/52E3 user2]
            schema:
              type: object
              required: [public_keys]
              properties:
                public_keys: {type: array, items: {type: string}}
                dry_run: {$ref: '#/components/schemas/DryRun'}
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/Amendment'}}}
        default: {$ref: '#/components/responses/Failure'}

  /clusters/{cluster}/users:
    parameters: [{$ref: '#/components/parameters/Cluster'}]
    get:
      operationId: getUsers
      summary: List the login users
      tags: [Configuration]
      x-role: viewer
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                type: object
                required: [users]
                properties:
                  users:
                    type: array
                    items:
                      type: object
                      required: [name, uid, home, revoked, sudo, public_keys]
                      properties:
                        name: {type: string}
                        uid: {type: integer}
                        home: {type: [string, 'null']}
                        revoked: {type: boolean}
                        sudo: {type: boolean}
                        public_keys: {type: array, items: {$ref: '#/components/schemas/PublicKey'}}
        default: {$ref: '#/components/responses/Failure'}

  /clusters/{cluster}/users/add:
    parameters: [{$ref: '#/components/parameters/Cluster'}]
    post:
      operationId: postUsersAdd
      summary: Add a user, or replace their keys
      tags: [Configuration]
      x-role: admin
      parameters: [{$ref: '#/components/parameters/IdempotencyKey'}]
      requestBody:
        content:
          application/json:
            example:
              name: user2
              public_keys:
                [ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIHOEVxRFBVzkzlFGmhKn/l+QsCuLZ/slIRYwSb8/52E3 user2]
            schema:
              type: object
              required: [name, public_keys]
              properties:
                name: {type: string}
                public_keys: {type: array, items: {type: string}}
                uid: {type: integer}
                sudo: {type: boolean}
                dry_run: {$ref: '#/components/schemas/DryRun'}
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/Amendment'}}}
        default: {$ref: '#/components/responses/Failure'}

  /clusters/{cluster}/users/revoke:
    parameters: [{$ref: '#/components/parameters/Cluster'}]
    post:
      operationId: postUsersRevoke
      summary: Revoke a user, keeping their files
      tags: [Configuration]
      x-role: admin
      parameters: [{$ref: '#/components/parameters/IdempotencyKey'}]
      requestBody:
        content:
          application/json:
            example: {name: user1}
            schema:
              type: object
              required: [name]
              properties:
                name: {type: string}
                dry_run: {$ref: '#/components/schemas/DryRun'}
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/Amendment'}}}
        default: {$ref: '#/components/responses/Failure'}

  /clusters/{cluster}/slurm:
    parameters: [{$ref: '#/components/parameters/Cluster'}]
    get:
      operationId: getSlurm
      summary: Show Slurm's configuration
      tags: [Configuration]
      x-role: operator
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                type: object
                required:
                  [version, in_force, partitions, slurm_conf, site_conf, site_conf_problem, extra, prolog,
                   epilog, prolog_slurmctld, epilog_slurmctld]
                properties:
                  version: {type: integer}
                  in_force: {type: boolean}
                  partitions:
                    type: array
                    items:
                      type: object
                      required: [name, nodes, live, default, leaving, options]
                      properties:
                        name: {type: string}
                        nodes: {type: [string, 'null']}
                        live: {type: boolean}
                        default: {type: boolean}
                        leaving: {type: boolean}
                        options: {type: [string, 'null']}
                  slurm_conf: {type: [string, 'null']}
                  site_conf: {type: [string, 'null']}
                  site_conf_problem: {type: [string, 'null']}
                  extra: {type: [string, 'null']}
                  prolog: {type: [string, 'null']}
                  epilog: {type: [string, 'null']}
                  prolog_slurmctld: {type: [string, 'null']}
                  epilog_slurmctld: {type: [string, 'null']}
        default: {$ref: '#/components/responses/Failure'}

  /clusters/{cluster}/slurm/history:
    parameters: [{$ref: '#/components/parameters/Cluster'}]
    get:
      operationId: getSlurmHistory
      summary: List its versions
      tags: [Configuration]
      x-role: operator
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                type: object
                required: [versions]
                properties:
                  versions:
                    type: array
                    items:
                      type: object
                      required: [version, time, who, why, changes]
                      properties:
                        version: {type: integer}
                        time: {type: string, format: date-time}
                        who: {type: [string, 'null']}
                        why: {type: [string, 'null']}
                        changes: {type: array, items: {type: string}}
        default: {$ref: '#/components/responses/Failure'}

  /clusters/{cluster}/slurm/diff:
    parameters: [{$ref: '#/components/parameters/Cluster'}]
    get:
      operationId: getSlurmDiff
      summary: Compare two of them
      tags: [Configuration]
      x-role: operator
      parameters:
        - {name: from, in: query, schema: {type: integer}}
        - {name: to, in: query, schema: {type: integer}}
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                type: object
                required: [from, to, changes]
                properties:
                  from: {type: integer}
                  to: {type: integer}
                  changes: {type: array, items: {type: string}}
        default: {$ref: '#/components/responses/Failure'}

  /clusters/{cluster}/slurm/set:
    parameters: [{$ref: '#/components/parameters/Cluster'}]
    post:
      operationId: postSlurmSet
      summary: Change it
      tags: [Configuration]
      x-role: admin
      parameters: [{$ref: '#/components/parameters/IdempotencyKey'}]
      requestBody:
        content:
          application/json:
            example: {lines: [MaxArraySize=5000]}
            schema:
              type: object
              properties:
                lines: {type: array, items: {type: string}, description: Lines of slurm.conf to set.}
                unset: {type: array, items: {type: string}, description: Keys to remove.}
                partition: {type: object, description: 'One to add or replace, with the cluster file''s keys.'}
                remove_partitions: {type: array, items: {type: string}}
                extra: {type: string}
                prolog: {type: string}
                epilog: {type: string}
                prolog_slurmctld: {type: string}
                epilog_slurmctld: {type: string}
                dry_run: {$ref: '#/components/schemas/DryRun'}
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/Amendment'}}}
        default: {$ref: '#/components/responses/Failure'}

  /clusters/{cluster}/slurm/revert:
    parameters: [{$ref: '#/components/parameters/Cluster'}]
    post:
      operationId: postSlurmRevert
      summary: Go back to an earlier version
      tags: [Configuration]
      x-role: admin
      parameters: [{$ref: '#/components/parameters/IdempotencyKey'}]
      requestBody:
        content:
          application/json:
            example: {version: 1}
            schema:
              type: object
              required: [version]
              properties:
                version: {type: integer}
                dry_run: {$ref: '#/components/schemas/DryRun'}
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/Amendment'}}}
        default: {$ref: '#/components/responses/Failure'}

  /projects:
    get:
      operationId: getProjects
      summary: List the uploaded projects
      tags: [Configuration]
      x-role: viewer
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                type: object
                required: [projects]
                properties:
                  projects:
                    type: array
                    items:
                      type: object
                      required: [name, version, archive, bytes, specs, blobs, time, who, in_use]
                      properties:
                        name: {type: string}
                        version: {type: [string, 'null']}
                        archive: {type: [string, 'null']}
                        bytes: {type: integer}
                        specs: {type: array, items: {type: string}}
                        blobs: {type: array, items: {}}
                        time: {type: string, format: date-time}
                        who: {type: [string, 'null']}
                        in_use: {type: boolean}
        default: {$ref: '#/components/responses/Failure'}
    post:
      operationId: postProjects
      summary: Upload a project
      tags: [Configuration]
      x-role: admin
      parameters: [{$ref: '#/components/parameters/IdempotencyKey'}]
      requestBody:
        content:
          application/json:
            example: {folder: /srv/projects/tools}
            schema:
              type: object
              required: [folder]
              properties:
                folder: {type: string, description: 'Absolute, on the daemon''s host.'}
                dry_run: {$ref: '#/components/schemas/DryRun'}
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                type: object
                required: [name]
                properties:
                  name: {type: string}
                  version: {type: [string, 'null']}
                  archive: {type: [string, 'null']}
                  bytes: {type: integer}
                  specs: {type: array, items: {type: string}}
                  blobs: {type: array, items: {}}
                  time: {type: string, format: date-time}
                  who: {type: [string, 'null']}
                  in_use: {type: boolean}
                  outcome: {type: [string, 'null']}
                  warnings:
                    type: array
                    items: {oneOf: [{$ref: '#/components/schemas/Finding'}, {type: string}]}
                  repeated: {$ref: '#/components/schemas/Repeated'}
        default: {$ref: '#/components/responses/Failure'}

  /clusters/{cluster}/cost:
    parameters: [{$ref: '#/components/parameters/Cluster'}]
    get:
      operationId: getCost
      summary: Show what the cluster costs and has cost
      tags: [Cost]
      x-role: viewer
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                type: object
                required:
                  [cluster, currency, since, plan, hourly, hourly_at_least, spent, spent_at_least,
                   spent_on_plans, lost_to_upgrades, lost_to_repairs, pools, commitment, notes]
                properties:
                  cluster: {type: string}
                  currency: {type: string}
                  since: {type: [string, 'null'], format: date-time}
                  plan: {type: [string, 'null']}
                  hourly: {type: [string, 'null']}
                  hourly_at_least: {type: [string, 'null']}
                  spent: {type: [string, 'null']}
                  spent_at_least: {type: [string, 'null']}
                  spent_on_plans: {type: [string, 'null']}
                  lost_to_upgrades: {$ref: '#/components/schemas/Usage'}
                  lost_to_repairs: {$ref: '#/components/schemas/Usage'}
                  pools:
                    type: array
                    items:
                      type: object
                      required:
                        [name, size, spot, vms, price, price_source, hourly, spent, used, covered,
                         lost_to_upgrades, lost_to_repairs]
                      properties:
                        name: {type: string}
                        size: {type: [string, 'null']}
                        spot: {type: boolean}
                        vms: {type: integer}
                        price: {type: [string, 'null']}
                        price_source: {type: [string, 'null']}
                        hourly: {type: [string, 'null']}
                        spent: {type: [string, 'null']}
                        used: {$ref: '#/components/schemas/Usage'}
                        covered: {$ref: '#/components/schemas/Usage'}
                        lost_to_upgrades: {$ref: '#/components/schemas/Usage'}
                        lost_to_repairs: {$ref: '#/components/schemas/Usage'}
                  commitment: {oneOf: [{$ref: '#/components/schemas/Commitment'}, {type: 'null'}]}
                  notes: {type: array, items: {type: string}}
        default: {$ref: '#/components/responses/Failure'}

  /clusters/{cluster}/commit:
    parameters: [{$ref: '#/components/parameters/Cluster'}]
    post:
      operationId: postCommit
      summary: Commit to a term
      tags: [Cost]
      x-role: admin
      parameters: [{$ref: '#/components/parameters/IdempotencyKey'}]
      requestBody:
        content:
          application/json:
            example: {term: 30d, price: '900.50', renewal: hourly}
            schema:
              type: object
              required: [term, price, renewal]
              properties:
                term: {type: string}
                price: {type: string, description: A decimal number.}
                renewal: {type: string, enum: [renew, hourly, delete]}
                dry_run: {$ref: '#/components/schemas/DryRun'}
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/PlanChange'}}}
        default: {$ref: '#/components/responses/Failure'}

  /clusters/{cluster}/commit/renewal:
    parameters: [{$ref: '#/components/parameters/Cluster'}]
    post:
      operationId: postCommitRenewal
      summary: Change what happens at its end
      tags: [Cost]
      x-role: admin
      parameters: [{$ref: '#/components/parameters/IdempotencyKey'}]
      requestBody:
        content:
          application/json:
            example: {renewal: renew}
            schema:
              type: object
              required: [renewal]
              properties:
                renewal: {type: string, enum: [renew, hourly, delete]}
                dry_run: {$ref: '#/components/schemas/DryRun'}
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/PlanChange'}}}
        default: {$ref: '#/components/responses/Failure'}

  /clusters/{cluster}/commit/forfeit:
    parameters: [{$ref: '#/components/parameters/Cluster'}]
    post:
      operationId: postCommitForfeit
      summary: Give up the rest of the term
      tags: [Cost]
      x-role: admin
      parameters: [{$ref: '#/components/parameters/IdempotencyKey'}]
      requestBody:
        content:
          application/json:
            example: {forfeit: true}
            schema:
              type: object
              required: [forfeit]
              properties:
                forfeit: {type: boolean}
                dry_run: {$ref: '#/components/schemas/DryRun'}
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/PlanChange'}}}
        default: {$ref: '#/components/responses/Failure'}

  /discover:
    post:
      operationId: postDiscover
      summary: Write a cluster file from what CycleCloud says
      tags: [CycleCloud]
      x-role: admin
      requestBody:
        content:
          application/json:
            example:
              url: 'https://127.0.0.1:1'
              cluster: prod
              site: {text: '{}', path: /etc/pitcrew/site.yaml}
            schema:
              type: object
              required: [url, cluster, site]
              properties:
                url: {type: string}
                cluster: {type: string}
                site:
                  type: object
                  description: A file that lends its Azure and SSH settings.
                  properties:
                    text: {type: string}
                    path: {type: string}
                name: {type: string}
                scheduler: {type: string}
                user: {type: string}
                password_file: {type: string}
                ca_file: {type: string}
                pin: {type: string}
                template_file: {type: string}
                cli: {type: string}
                ssh_user: {type: string}
                ssh_key: {type: string}
                resource_group: {type: string}
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                type: object
                required: [name, text, warnings, pools]
                properties:
                  name: {type: string}
                  text: {type: string, description: The cluster file.}
                  warnings: {type: array, items: {$ref: '#/components/schemas/Finding'}}
                  pools:
                    type: array
                    items:
                      type: object
                      required: [name, node_array, partition, scale_sets, image, nodes]
                      properties:
                        name: {type: string}
                        node_array: {type: string}
                        partition: {type: string}
                        scale_sets: {type: array, items: {type: string}}
                        image: {type: [string, 'null']}
                        nodes:
                          type: array
                          items:
                            type: object
                            required: [name, cyclecloud_name, address, scale_set, vm_id]
                            properties:
                              name: {type: [string, 'null']}
                              cyclecloud_name: {type: [string, 'null']}
                              address: {type: [string, 'null']}
                              scale_set: {type: string}
                              vm_id: {type: string}
        default: {$ref: '#/components/responses/Failure'}

  /clusters/{cluster}/align:
    parameters: [{$ref: '#/components/parameters/Cluster'}]
    get:
      operationId: getAlign
      summary: Show the latest alignment
      tags: [CycleCloud]
      x-role: operator
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Alignment'}}}}
        default: {$ref: '#/components/responses/Failure'}
    post:
      operationId: postAlign
      summary: Set CycleCloud's image to the one in use
      tags: [CycleCloud]
      x-role: admin
      parameters: [{$ref: '#/components/parameters/IdempotencyKey'}]
      requestBody:
        content:
          application/json:
            example: {}
            schema:
              type: object
              properties:
                pool: {type: string}
                test: {type: boolean}
                print: {type: boolean}
                dry_run: {$ref: '#/components/schemas/DryRun'}
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Alignment'}}}}
        default: {$ref: '#/components/responses/Failure'}

components:
  securitySchemes: {token: {type: http, scheme: bearer}}
  parameters:
    Cluster: {name: cluster, in: path, required: true, schema: {type: string}}
    Name: {name: name, in: path, required: true, schema: {type: string}}
    IdempotencyKey: {name: Idempotency-Key, in: header, schema: {type: string, maxLength: 200}}
  responses:
    Failure:
      description: It failed, or was refused.
      content: {application/json: {schema: {$ref: '#/components/schemas/Failure'}}}
  schemas:
    Amendment:
      type: object
      required: [changes, needless, version]
      properties:
        changes: {type: array, items: {type: string}}
        needless: {type: boolean}
        version: {type: integer}
        repeated: {$ref: '#/components/schemas/Repeated'}
    Breaker:
      type: object
      required: [open, since, why]
      properties:
        open: {type: boolean}
        since: {type: [string, 'null']}
        why: {type: [string, 'null']}
    BuildPlan:
      type: object
      required: [name]
      properties:
        name: {type: string}
        location: {type: [string, 'null']}
        resource_group: {type: [string, 'null']}
        resources:
          type: array
          items:
            type: object
            required: [kind, name, id, action]
            properties:
              kind: {type: string}
              name: {type: string}
              id: {type: string}
              action: {type: [string, 'null']}
        missing_permissions: {type: array, items: {}}
        quota:
          type: array
          items:
            type: object
            required: [name, least, most, free]
            properties:
              name: {type: string}
              least: {type: integer}
              most: {type: integer}
              free: {type: integer}
        changes: {type: array, items: {type: string}}
        warnings: {type: array, items: {$ref: '#/components/schemas/Finding'}}
        refusals: {type: array, items: {$ref: '#/components/schemas/Finding'}}
        cost:
          type: object
          required: [currency, hourly_min, hourly_max, text, lines]
          properties:
            currency: {type: string}
            hourly_min: {type: [string, 'null']}
            hourly_max: {type: [string, 'null']}
            text: {type: string}
            lines:
              type: array
              items:
                type: object
                required: [name, size, spot, price, min, max]
                properties:
                  name: {type: string}
                  size: {type: [string, 'null']}
                  spot: {type: boolean}
                  price: {type: [string, 'null']}
                  min: {type: integer}
                  max: {type: integer}
        state: {type: string}
        why: {type: [string, 'null']}
        remedy: {type: [string, 'null']}
        done: {type: boolean}
        stalled: {type: boolean}
        version: {type: integer}
        upgrade: {oneOf: [{$ref: '#/components/schemas/Progress'}, {type: 'null'}]}
        upgrades: {type: array, items: {}}
        remains: {type: array, items: {$ref: '#/components/schemas/Remnant'}}
        needless: {type: boolean}
        repeated: {$ref: '#/components/schemas/Repeated'}
    Changes:
      type: object
      required: [changes, needless]
      properties:
        changes: {type: array, items: {type: string}}
        needless: {type: boolean}
        repeated: {$ref: '#/components/schemas/Repeated'}
    Check:
      type: object
      required: [name, status, detail]
      properties:
        name: {type: string}
        status: {type: string}
        detail: {type: [string, 'null']}
        value: {type: [number, 'null']}
        fault: {type: [string, 'null']}
        action: {type: [string, 'null']}
        category: {type: [string, 'null']}
    Commitment:
      type: object
      required: [term, term_seconds, price, renewal, outcome, ends, warned, unused, asked_by]
      properties:
        term: {type: [string, 'null']}
        term_seconds: {type: integer}
        price: {type: [string, 'null']}
        renewal: {type: [string, 'null']}
        outcome: {type: [string, 'null']}
        ends: {type: [string, 'null'], format: date-time}
        warned: {type: [string, 'null']}
        unused: {type: [string, 'null']}
        asked_by: {type: [string, 'null']}
    Credential:
      type: object
      required: [name, kind, role, made_by, created_at, expires_at]
      properties:
        name: {type: string}
        kind: {type: string}
        role: {type: string}
        made_by: {type: string}
        created_at: {type: string, format: date-time}
        expires_at: {type: [string, 'null'], format: date-time}
        secret: {type: string}
    DryRun: {type: boolean, description: 'Say what would be done, and change nothing.'}
    Entry:
      type: object
      required: [id, time, kind, node, text]
      properties:
        id: {type: integer}
        time: {type: string, format: date-time}
        kind: {type: string}
        node: {type: [string, 'null']}
        text: {type: string}
    Evidence:
      type: object
      required: [time, host, vm_id, image, os_release, kernel, disk_id, slurm_version, checks]
      properties:
        time: {type: string, format: date-time}
        host: {type: [string, 'null']}
        vm_id: {type: [string, 'null']}
        image: {type: [string, 'null']}
        os_release: {type: [string, 'null']}
        kernel: {type: [string, 'null']}
        disk_id: {type: [string, 'null']}
        slurm_version: {type: [string, 'null']}
        checks: {type: array, items: {$ref: '#/components/schemas/Check'}}
    FailedJob:
      type: object
      required:
        [job, name, user, group, partition, state, exit_code, nodes, log, restarts, step, fault, culprit,
         finding, action, requeued, started, ended, time]
      properties:
        job: {type: [string, 'null']}
        name: {type: string}
        user: {type: [string, 'null']}
        group: {type: [string, 'null']}
        partition: {type: [string, 'null']}
        state: {type: string}
        exit_code: {type: [string, 'null']}
        nodes: {type: [string, 'null']}
        log: {type: [string, 'null']}
        restarts: {type: integer}
        step: {type: string}
        fault: {type: [string, 'null']}
        culprit: {type: [string, 'null']}
        finding: {type: [string, 'null']}
        action: {type: [string, 'null']}
        requeued: {type: boolean}
        started: {type: [string, 'null'], format: date-time}
        ended: {type: [string, 'null'], format: date-time}
        time: {type: string, format: date-time}
    Failure:
      type: object
      required: [error]
      properties:
        error:
          type: object
          required: [kind, cause, remedy]
          properties:
            kind:
              type: string
              enum: [failed, invalid, not-found, denied, conflict, transient, unknown, unsafe]
            cause: {type: string}
            remedy: {type: [string, 'null']}
    Alignment:
      type: object
      description: A plan; once it has begun, also how it stands.
      required: [pool, array, from, to, test, needless, changes, warnings]
      properties:
        pool: {type: string}
        array: {type: string}
        from: {type: [string, 'null']}
        to: {type: string}
        test: {type: boolean}
        needless: {type: boolean}
        changes: {type: array, items: {type: string}}
        warnings: {type: array, items: {$ref: '#/components/schemas/Finding'}}
        edit:
          type: [object, 'null']
          properties:
            parameter: {type: string}
            old_value: {}
            new_value: {type: string}
            shared_with: {type: array, items: {type: string}}
            section: {type: [string, 'null']}
        commands: {type: array, items: {type: string}, description: For a person to run instead.}
        state: {type: string}
        why: {type: string}
        started: {type: string}
        ended: {type: string}
        started_ms: {type: integer}
        since_ms: {type: integer}
        attempts: {type: integer}
        number: {type: integer}
        imported: {type: boolean}
        node: {type: string, description: The one that tests it.}
        folder: {type: string, description: Of the backup.}
        failure: {type: string}
        left_behind: {type: string}
        repeated: {$ref: '#/components/schemas/Repeated'}
    Finding:
      type: object
      properties:
        cause: {type: string}
        remedy: {type: [string, 'null']}
      required: [cause]
    Forecast:
      type: object
      properties:
        expected: {$ref: '#/components/schemas/Outcome'}
        worst: {oneOf: [{$ref: '#/components/schemas/Outcome'}, {type: 'null'}]}
        unbounded_by: {type: [string, 'null'], description: A job with no time limit.}
        held_up_by: {type: array, items: {$ref: '#/components/schemas/Job'}}
        service_time: {type: [string, 'null']}
        service_time_measured: {type: boolean}
        queued_jobs: {type: [integer, 'null']}
        queue_cut_short: {type: boolean}
        unavailable: {type: string, description: Why there is none. It then has no figures.}
    Hooks:
      type: object
      properties:
        installed: {type: boolean}
        intact: {type: boolean}
        following: {type: boolean}
        epilog: {type: [string, 'null']}
        epilog_slurmctld: {type: [string, 'null']}
        problems: {type: array, items: {$ref: '#/components/schemas/Finding'}}
        changes: {type: array, items: {type: string}}
        repeated: {$ref: '#/components/schemas/Repeated'}
    HostRange: {type: string, description: 'Names or ranges, such as prod-hpc-[1-4],prod-gpu-7.'}
    Job:
      type: object
      required: [id, user, name, nodes, time_limit]
      properties:
        id: {type: string}
        user: {type: [string, 'null']}
        name: {type: string}
        state: {type: string}
        nodes: {type: [string, 'null']}
        time_limit: {type: [string, 'null']}
        ends_by: {type: [string, 'null'], format: date-time}
        started: {type: [string, 'null'], format: date-time}
        expected_end: {type: [string, 'null'], format: date-time}
    MachineSetup:
      type: object
      required: [name, role, state, detail, remedy, in_service, stages]
      properties:
        name: {type: string}
        role: {type: string}
        state: {type: string}
        detail: {type: [string, 'null']}
        remedy: {type: [string, 'null']}
        in_service: {type: boolean}
        stages: {type: array, items: {$ref: '#/components/schemas/Stage'}}
    Outcome:
      type: object
      required: [finish_hours, lost_node_hours, peak_unavailable, lost_gpu_hours, cost]
      properties:
        finish_hours: {type: [number, 'null']}
        lost_node_hours: {type: [number, 'null']}
        peak_unavailable: {type: integer}
        lost_gpu_hours: {type: [number, 'null']}
        cost: {type: [number, 'null']}
    PlanChange:
      type: object
      required: [cluster, currency, changes, commitment]
      properties:
        cluster: {type: string}
        currency: {type: string}
        changes: {type: array, items: {type: string}}
        commitment: {oneOf: [{$ref: '#/components/schemas/Commitment'}, {type: 'null'}]}
        needless: {type: boolean}
        repeated: {$ref: '#/components/schemas/Repeated'}
    Progress:
      type: object
      required: [state]
      properties:
        id: {type: integer}
        state: {type: string}
        ended: {type: boolean}
        needs_person: {type: boolean}
        why: {type: [string, 'null']}
        trouble: {type: [string, 'null']}
        pool: {type: string}
        image: {type: [string, 'null']}
        version: {type: [string, 'null']}
        max_unavailable: {type: [string, 'null']}
        pace: {type: [string, 'null']}
        ticket: {type: [string, 'null']}
        started_at: {type: [string, 'null'], format: date-time}
        ended_at: {type: [string, 'null'], format: date-time}
        allow_mixed: {type: boolean}
        by: {type: [string, 'null']}
        deadline_lost: {type: boolean}
        turned_by_fault: {type: boolean, description: It rolled back by itself.}
        window: {type: [string, 'null']}
        hours: {type: [string, 'null']}
        waiting_job: {type: [string, 'null']}
        refusal: {type: [string, 'null']}
        long_jobs:
          type: array
          items:
            type: object
            properties:
              id: {type: string}
              user: {type: [string, 'null']}
              nodes: {type: [string, 'null']}
              step: {type: string}
        budget: {type: integer}
        under_curfew: {type: integer}
        counts:
          type: object
          description: Nodes by state, and their total.
          additionalProperties: {type: integer}
        nodes:
          type: array
          items:
            type: object
            required: [name, vm_id, image, state, step, why, canary]
            properties:
              name: {type: string}
              vm_id: {type: [string, 'null']}
              image: {type: [string, 'null']}
              state: {type: string}
              step: {type: [string, 'null']}
              why: {type: [string, 'null']}
              canary: {type: boolean}
        changes: {type: array, items: {type: string}}
        repeated: {$ref: '#/components/schemas/Repeated'}
    PublicKey:
      type: object
      required: [fingerprint, comment, key]
      properties:
        fingerprint: {type: [string, 'null']}
        comment: {type: [string, 'null']}
        key: {type: [string, 'null']}
    Remnant:
      type: object
      properties:
        kind: {type: string}
        name: {type: string}
        id: {type: string}
        costs: {type: boolean}
        note: {type: [string, 'null']}
    Repair:
      type: object
      required:
        [id, node, vm_id, host, pool, cause, asked_by, check, detail, fault, action, category, stage, result,
         why, report, new_vm_id, started, ended, done]
      properties:
        id: {type: integer}
        node: {type: [string, 'null']}
        vm_id: {type: [string, 'null']}
        host: {type: [string, 'null']}
        pool: {type: string}
        cause: {type: string}
        asked_by: {type: [string, 'null']}
        check: {type: [string, 'null']}
        detail: {type: [string, 'null']}
        fault: {type: [string, 'null']}
        action: {type: [string, 'null']}
        category: {type: [string, 'null']}
        stage: {type: [string, 'null']}
        result: {type: [string, 'null']}
        why: {type: [string, 'null']}
        report: {type: [string, 'null']}
        new_vm_id: {type: [string, 'null']}
        started: {type: [string, 'null'], format: date-time}
        ended: {type: [string, 'null'], format: date-time}
        done: {type: array, items: {type: string}}
        pit_stop: {type: [string, 'null']}
        checks: {type: [array, 'null'], items: {$ref: '#/components/schemas/Check'}}
    RepairRequest:
      type: object
      required: [changes, nodes, vms]
      properties:
        changes: {type: array, items: {type: string}}
        nodes: {type: array, items: {type: string}}
        vms: {type: object, description: By node's name., additionalProperties: {}}
        ids: {type: array, items: {type: integer}}
        repeated: {$ref: '#/components/schemas/Repeated'}
    Repeated:
      type: boolean
      description: This is the reply to an earlier request with the same Idempotency-Key.
    Role: {type: string, enum: [viewer, operator, admin]}
    ServicePlan:
      type: object
      required: [changes]
      properties:
        changes: {type: array, items: {type: string}}
        jobs: {type: array, items: {type: string}}
        id: {type: integer}
        needless: {type: boolean}
        repeated: {$ref: '#/components/schemas/Repeated'}
    Stage:
      type: object
      required: [name, ms]
      properties:
        name: {type: string}
        ms: {type: integer}
    Termination:
      type: object
      properties:
        name: {type: string}
        changes: {type: array, items: {type: string}}
        jobs: {type: array, items: {$ref: '#/components/schemas/Job'}}
        remains: {type: array, items: {$ref: '#/components/schemas/Remnant'}}
        needless: {type: boolean}
        state: {type: string}
        why: {type: [string, 'null']}
        remedy: {type: [string, 'null']}
        done: {type: boolean}
        stalled: {type: boolean}
        version: {type: integer}
        upgrade: {oneOf: [{$ref: '#/components/schemas/Progress'}, {type: 'null'}]}
        upgrades: {type: array, items: {}}
        left_behind: {type: array, items: {}}
        released: {type: boolean}
        repeated: {$ref: '#/components/schemas/Repeated'}
    Usage:
      type: object
      required: [vm_seconds, cost]
      properties:
        vm_seconds: {type: integer}
        cost: {type: [string, 'null']}
