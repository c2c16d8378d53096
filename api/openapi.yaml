openapi: 3.0.3
info:
  title: Halfway
  version: 1.0.0
  license:
    name: MIT
  description: |
    A transactional messaging gateway. Post a half message, run your local transaction, then commit or
    roll back. If you go silent, the gateway asks your check URL. Consumers see only what was committed.

    - A request body is read as JSON in UTF-8 whatever its `Content-Type`. A leading BOM is fine.
    - An unknown or repeated field or query parameter is a 400 that names it. `null` in an optional field means absent.
    - Durations are strings such as `500ms`, `6s`, `1h30m` or `7d`. Times are RFC 3339 in UTC. Offsets count from 1, with no holes.
    - A `PUT` of settings replaces them: omitted fields take their defaults, and the answer to a `GET` can be sent back.
      A `PATCH` changes only the fields sent.
    - Every 2xx is sent after its write has been synced to disk.
    - An operation's `x-access` lists who may call it besides an `admin`: a `viewer`; a token with a `producer`, or with the
      `named-producer` of the path; a `consumer` of the stream asked for, or of the path's topic (`tail`) or `group`; a `monitor`,
      which is a viewer in the `default` namespace; `any` token; or, if it is `public`, anyone. `root` admits the root admin token alone.
servers:
  - url: http://127.0.0.1:8080
security:
  - bearer: []
  - {}
tags:
  - name: transactions
    description: Halves and their decisions.
  - name: producers
    description: Who sends halves, and how they are checked.
  - name: fence
    description: Deciding, relaying and reconciling from a table in the producer's database.
  - name: consuming
    description: Reading and settling messages.
  - name: topics
    description: Logs, groups and dead letters.
  - name: access
    description: Tokens and tickets.
  - name: backup
    description: Snapshots.
  - name: gateway
    description: Health and totals.
paths:
  /half:
    post:
      tags: [transactions]
      operationId: createHalf
      x-access: [producer]
      summary: Store a half message
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: '#/components/schemas/Half'}
      responses:
        '200':
          description: This `txId` exists with the same producer and messages. Its current state.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Transaction'}
        '201':
          description: Stored. No consumer sees it before a commit.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Transaction'}
        '400': {$ref: '#/components/responses/BadRequest'}
        '401': {$ref: '#/components/responses/Unauthorized'}
        '403': {$ref: '#/components/responses/Forbidden'}
        '409': {$ref: '#/components/responses/Conflict'}
        '413': {$ref: '#/components/responses/TooLarge'}
        '429': {$ref: '#/components/responses/TooManyRequests'}
        '503': {$ref: '#/components/responses/Unavailable'}
        '507': {$ref: '#/components/responses/InsufficientStorage'}
        default: {$ref: '#/components/responses/Failure'}
  /publish:
    post:
      tags: [transactions]
      operationId: publish
      x-access: [producer]
      summary: Store and commit at once
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: '#/components/schemas/Half'}
      responses:
        '200':
          description: An equal half existed, and is committed.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Transaction'}
        '201':
          description: Committed.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Transaction'}
        '400': {$ref: '#/components/responses/BadRequest'}
        '401': {$ref: '#/components/responses/Unauthorized'}
        '403': {$ref: '#/components/responses/Forbidden'}
        '409': {$ref: '#/components/responses/Conflict'}
        '413': {$ref: '#/components/responses/TooLarge'}
        '429': {$ref: '#/components/responses/TooManyRequests'}
        '503': {$ref: '#/components/responses/Unavailable'}
        '507': {$ref: '#/components/responses/InsufficientStorage'}
        default: {$ref: '#/components/responses/Failure'}
  /batch:
    post:
      tags: [transactions]
      operationId: batch
      x-access: [producer]
      summary: Run many halves, publishes and decisions
      description: Operations run in order, and each succeeds or fails on its own.
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: '#/components/schemas/Batch'}
      responses:
        '200':
          description: One result for each operation.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/BatchResults'}
        '400': {$ref: '#/components/responses/BadRequest'}
        '401': {$ref: '#/components/responses/Unauthorized'}
        '403': {$ref: '#/components/responses/Forbidden'}
        '413': {$ref: '#/components/responses/TooLarge'}
        '429': {$ref: '#/components/responses/TooManyRequests'}
        '503': {$ref: '#/components/responses/Unavailable'}
        default: {$ref: '#/components/responses/Failure'}
  /tx:
    get:
      tags: [transactions]
      operationId: listTransactions
      x-access: [viewer, producer]
      summary: Search transactions
      description: A producer with no inbound port polls `overdue=true` and sends its decisions.
      parameters:
        - name: state
          in: query
          description: Only in this state.
          schema: {$ref: '#/components/schemas/State'}
          x-go-type-skip-optional-pointer: false
        - name: producer
          in: query
          description: Only from this producer.
          schema: {type: string, pattern: '^[A-Za-z0-9][A-Za-z0-9._-]{0,127}$'}
          x-go-type-skip-optional-pointer: false
        - name: topic
          in: query
          description: Only with a message for this topic.
          schema: {type: string, pattern: '^[A-Za-z0-9][A-Za-z0-9._-]{0,127}$'}
          x-go-type-skip-optional-pointer: false
        - name: key
          in: query
          description: Only with a message that has this business key.
          schema: {type: string}
          x-go-type-skip-optional-pointer: false
        - name: overdue
          in: query
          description: Pending or parked, and past its `checkAfter`.
          schema: {type: boolean}
          x-go-type-skip-optional-pointer: false
        - name: delayed
          in: query
          description: Committed, with a message that waits for its time.
          schema: {type: boolean}
          x-go-type-skip-optional-pointer: false
        - name: held
          in: query
          description: Committed, with a message that waits for an earlier half of its ordering key.
          schema: {type: boolean}
          x-go-type-skip-optional-pointer: false
        - name: holding
          in: query
          description: Undecided, with committed messages waiting behind it.
          schema: {type: boolean}
          x-go-type-skip-optional-pointer: false
        - name: conflict
          in: query
          description: With an open conflict.
          schema: {type: boolean}
          x-go-type-skip-optional-pointer: false
        - {$ref: '#/components/parameters/Limit'}
        - {$ref: '#/components/parameters/Cursor'}
      responses:
        '200':
          description: Newest first. A page may be short, or even empty, while `nextCursor` is set.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/TransactionList'}
        '400': {$ref: '#/components/responses/BadRequest'}
        '401': {$ref: '#/components/responses/Unauthorized'}
        '403': {$ref: '#/components/responses/Forbidden'}
        '503': {$ref: '#/components/responses/Unavailable'}
        default: {$ref: '#/components/responses/Failure'}
  /tx/{id}:
    parameters:
      - {$ref: '#/components/parameters/TxId'}
    get:
      tags: [transactions]
      operationId: getTransaction
      x-access: [viewer, producer]
      summary: Show a transaction
      responses:
        '200':
          description: With its history, and where each message stands in each group.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Transaction'}
        '400': {$ref: '#/components/responses/BadRequest'}
        '401': {$ref: '#/components/responses/Unauthorized'}
        '403': {$ref: '#/components/responses/Forbidden'}
        '404': {$ref: '#/components/responses/NotFound'}
        '503': {$ref: '#/components/responses/Unavailable'}
        default: {$ref: '#/components/responses/Failure'}
    put:
      tags: [transactions]
      operationId: decide
      x-access: [producer]
      summary: Commit or roll back
      description: The first commit or rollback is final. The opposite decision gets 409 and sets `conflict`.
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: '#/components/schemas/Verdict'}
      responses:
        '200':
          description: Decided, or already decided the same way. `unknown` changes nothing.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Transaction'}
        '400': {$ref: '#/components/responses/BadRequest'}
        '401': {$ref: '#/components/responses/Unauthorized'}
        '403': {$ref: '#/components/responses/Forbidden'}
        '404': {$ref: '#/components/responses/NotFound'}
        '409': {$ref: '#/components/responses/Conflict'}
        '413': {$ref: '#/components/responses/TooLarge'}
        '503': {$ref: '#/components/responses/Unavailable'}
        default: {$ref: '#/components/responses/Failure'}
  /tx/{id}/recheck:
    parameters:
      - {$ref: '#/components/parameters/TxId'}
    post:
      tags: [transactions]
      operationId: recheckTransaction
      x-access: [producer]
      summary: Ask the producer now
      responses:
        '200':
          description: The check is due. A parked transaction is pending again, with a fresh budget.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Transaction'}
        '400': {$ref: '#/components/responses/BadRequest'}
        '401': {$ref: '#/components/responses/Unauthorized'}
        '403': {$ref: '#/components/responses/Forbidden'}
        '404': {$ref: '#/components/responses/NotFound'}
        '409': {$ref: '#/components/responses/Conflict'}
        '503': {$ref: '#/components/responses/Unavailable'}
        default: {$ref: '#/components/responses/Failure'}
  /tx/{id}/cancel:
    parameters:
      - {$ref: '#/components/parameters/TxId'}
    post:
      tags: [transactions]
      operationId: cancelTransaction
      x-access: [producer]
      summary: Withdraw the messages that are still delayed
      description: Those of an undecided half are withdrawn when it commits. Messages with no delay are left alone.
      requestBody:
        required: false
        content:
          application/json:
            schema: {$ref: '#/components/schemas/Cancel'}
      responses:
        '200':
          description: Each withdrawn message has `cancelled`. Safe to repeat.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Transaction'}
        '400': {$ref: '#/components/responses/BadRequest'}
        '401': {$ref: '#/components/responses/Unauthorized'}
        '403': {$ref: '#/components/responses/Forbidden'}
        '404': {$ref: '#/components/responses/NotFound'}
        '409': {$ref: '#/components/responses/Conflict'}
        '413': {$ref: '#/components/responses/TooLarge'}
        '503': {$ref: '#/components/responses/Unavailable'}
        default: {$ref: '#/components/responses/Failure'}
  /tx/{id}/repair:
    parameters:
      - {$ref: '#/components/parameters/TxId'}
    post:
      tags: [transactions]
      operationId: repair
      x-access: [admin]
      summary: Commit a rolled-back transaction
      description: It must have a conflict, unless `overturn` is set.
      requestBody:
        required: false
        content:
          application/json:
            schema: {$ref: '#/components/schemas/Repair'}
      responses:
        '200':
          description: Committed. Safe to repeat.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Transaction'}
        '413': {$ref: '#/components/responses/TooLarge'}
        '400': {$ref: '#/components/responses/BadRequest'}
        '401': {$ref: '#/components/responses/Unauthorized'}
        '403': {$ref: '#/components/responses/Forbidden'}
        '404': {$ref: '#/components/responses/NotFound'}
        '409': {$ref: '#/components/responses/Conflict'}
        '503': {$ref: '#/components/responses/Unavailable'}
        default: {$ref: '#/components/responses/Failure'}
  /tx/{id}/conflict:
    parameters:
      - {$ref: '#/components/parameters/TxId'}
    delete:
      tags: [transactions]
      operationId: dismissConflict
      x-access: [admin]
      summary: Dismiss a conflict, keeping the decision
      parameters:
        - name: reason
          in: query
          description: Kept in the history. Cut to its first 1 KiB.
          schema: {type: string}
        - name: strict
          in: query
          description: Answer 409 `no_conflict`, not 204, if there is no conflict to dismiss.
          schema: {type: boolean}
      responses:
        '204':
          description: Done, and durable.
        '400': {$ref: '#/components/responses/BadRequest'}
        '401': {$ref: '#/components/responses/Unauthorized'}
        '403': {$ref: '#/components/responses/Forbidden'}
        '404': {$ref: '#/components/responses/NotFound'}
        '409': {$ref: '#/components/responses/Conflict'}
        '503': {$ref: '#/components/responses/Unavailable'}
        default: {$ref: '#/components/responses/Failure'}
  /producers:
    get:
      tags: [producers]
      operationId: listProducers
      x-access: [viewer]
      summary: List producers
      parameters:
        - {$ref: '#/components/parameters/Limit'}
        - {$ref: '#/components/parameters/Cursor'}
      responses:
        '200':
          description: By name.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/ProducerList'}
        '400': {$ref: '#/components/responses/BadRequest'}
        '401': {$ref: '#/components/responses/Unauthorized'}
        '403': {$ref: '#/components/responses/Forbidden'}
        '503': {$ref: '#/components/responses/Unavailable'}
        default: {$ref: '#/components/responses/Failure'}
  /producers/{name}:
    parameters:
      - {$ref: '#/components/parameters/ProducerName'}
    get:
      tags: [producers]
      operationId: getProducer
      x-access: [viewer, named-producer]
      summary: Show a producer
      responses:
        '200':
          description: Without its secret.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Producer'}
        '400': {$ref: '#/components/responses/BadRequest'}
        '401': {$ref: '#/components/responses/Unauthorized'}
        '403': {$ref: '#/components/responses/Forbidden'}
        '404': {$ref: '#/components/responses/NotFound'}
        '503': {$ref: '#/components/responses/Unavailable'}
        default: {$ref: '#/components/responses/Failure'}
    put:
      tags: [producers]
      operationId: putProducer
      x-access: [admin]
      summary: Register a producer, or replace its settings
      parameters:
        - {$ref: '#/components/parameters/DryRun'}
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: '#/components/schemas/ProducerSettings'}
      responses:
        '200':
          description: With its secret.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Producer'}
        '400': {$ref: '#/components/responses/BadRequest'}
        '401': {$ref: '#/components/responses/Unauthorized'}
        '403': {$ref: '#/components/responses/Forbidden'}
        '413': {$ref: '#/components/responses/TooLarge'}
        '503': {$ref: '#/components/responses/Unavailable'}
        default: {$ref: '#/components/responses/Failure'}
      callbacks:
        check:
          '{$request.body#/checkUrl}':
            post:
              summary: The gateway asks about an undecided half
              description: Signed as Standard Webhooks. Only a 2xx with a decision is an answer. Any other status, a redirect,
                a timeout or another body decides nothing, and is recorded in the history.
              security: []
              parameters:
                - name: webhook-id
                  in: header
                  required: true
                  description: Unique to this call.
                  schema: {type: string}
                - name: webhook-timestamp
                  in: header
                  required: true
                  description: Unix seconds.
                  schema: {type: string}
                - name: webhook-signature
                  in: header
                  required: true
                  description: '`v1,` and the HMAC-SHA256 in base64. After a rotation there are several, with spaces between.'
                  schema: {type: string}
              requestBody:
                required: true
                content:
                  application/json:
                    schema: {$ref: '#/components/schemas/CheckRequest'}
              responses:
                '200':
                  description: What became of the local transaction.
                  content:
                    application/json:
                      schema: {$ref: '#/components/schemas/CheckAnswer'}
    patch:
      tags: [producers]
      operationId: patchProducer
      x-access: [admin]
      summary: Change some of a producer's settings
      requestBody:
        required: true
        content:
          application/merge-patch+json:
            schema: {$ref: '#/components/schemas/Patch'}
      responses:
        '200':
          description: With its secret.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Producer'}
        '400': {$ref: '#/components/responses/BadRequest'}
        '401': {$ref: '#/components/responses/Unauthorized'}
        '403': {$ref: '#/components/responses/Forbidden'}
        '404': {$ref: '#/components/responses/NotFound'}
        '413': {$ref: '#/components/responses/TooLarge'}
        '503': {$ref: '#/components/responses/Unavailable'}
        default: {$ref: '#/components/responses/Failure'}
    delete:
      tags: [producers]
      operationId: deleteProducer
      x-access: [admin]
      summary: Delete a producer that has no undecided half
      responses:
        '204':
          description: Done, and durable.
        '400': {$ref: '#/components/responses/BadRequest'}
        '401': {$ref: '#/components/responses/Unauthorized'}
        '403': {$ref: '#/components/responses/Forbidden'}
        '404': {$ref: '#/components/responses/NotFound'}
        '409': {$ref: '#/components/responses/Conflict'}
        '503': {$ref: '#/components/responses/Unavailable'}
        default: {$ref: '#/components/responses/Failure'}
  /producers/{name}/secret:
    parameters:
      - {$ref: '#/components/parameters/ProducerName'}
    get:
      tags: [producers]
      operationId: getProducerSecret
      x-access: [admin]
      summary: Show a producer's signing secret
      responses:
        '200':
          description: The secret.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Secret'}
        '400': {$ref: '#/components/responses/BadRequest'}
        '401': {$ref: '#/components/responses/Unauthorized'}
        '403': {$ref: '#/components/responses/Forbidden'}
        '404': {$ref: '#/components/responses/NotFound'}
        '503': {$ref: '#/components/responses/Unavailable'}
        default: {$ref: '#/components/responses/Failure'}
  /producers/{name}/rotate:
    parameters:
      - {$ref: '#/components/parameters/ProducerName'}
    post:
      tags: [producers]
      operationId: rotateProducerSecret
      x-access: [admin]
      summary: Replace a producer's signing secret, with no outage
      description: For a day, each call also carries a signature by the secret that was replaced.
      requestBody:
        required: false
        content:
          application/json:
            schema: {$ref: '#/components/schemas/Rotation'}
      responses:
        '200':
          description: The new secret.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Secret'}
        '400': {$ref: '#/components/responses/BadRequest'}
        '401': {$ref: '#/components/responses/Unauthorized'}
        '403': {$ref: '#/components/responses/Forbidden'}
        '404': {$ref: '#/components/responses/NotFound'}
        '413': {$ref: '#/components/responses/TooLarge'}
        '503': {$ref: '#/components/responses/Unavailable'}
        default: {$ref: '#/components/responses/Failure'}
  /producers/{name}/test:
    parameters:
      - {$ref: '#/components/parameters/ProducerName'}
    post:
      tags: [producers]
      operationId: testProducer
      x-access: [admin]
      summary: Call its check URL now, about a made-up transaction
      description: The `txId` starts with `probe-`. Nothing is decided, and an answer of `commit` is an error.
      responses:
        '200':
          description: What the call brought. It also heads `recentChecks`.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/CheckResult'}
        '400': {$ref: '#/components/responses/BadRequest'}
        '401': {$ref: '#/components/responses/Unauthorized'}
        '403': {$ref: '#/components/responses/Forbidden'}
        '404': {$ref: '#/components/responses/NotFound'}
        '503': {$ref: '#/components/responses/Unavailable'}
        default: {$ref: '#/components/responses/Failure'}
  /producers/{name}/recheck:
    parameters:
      - {$ref: '#/components/parameters/ProducerName'}
    post:
      tags: [producers]
      operationId: recheckProducer
      x-access: [named-producer]
      summary: Ask now about all its undecided halves
      responses:
        '200':
          description: The checks are due. Parked transactions are pending again, with a fresh budget.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Rechecked'}
        '400': {$ref: '#/components/responses/BadRequest'}
        '401': {$ref: '#/components/responses/Unauthorized'}
        '403': {$ref: '#/components/responses/Forbidden'}
        '404': {$ref: '#/components/responses/NotFound'}
        '503': {$ref: '#/components/responses/Unavailable'}
        default: {$ref: '#/components/responses/Failure'}
  /producers/{name}/reconcile:
    parameters:
      - {$ref: '#/components/parameters/ProducerName'}
    post:
      tags: [fence]
      operationId: reconcile
      x-access: [admin]
      summary: Compare one page of the fence table with the gateway
      description: For a producer that has `--fence`. Repeat it with each `nextCursor`.
      requestBody:
        required: false
        content:
          application/json:
            schema: {$ref: '#/components/schemas/ReconcileRequest'}
      responses:
        '200':
          description: The page.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/ReconcilePage'}
        '400': {$ref: '#/components/responses/BadRequest'}
        '401': {$ref: '#/components/responses/Unauthorized'}
        '403': {$ref: '#/components/responses/Forbidden'}
        '404': {$ref: '#/components/responses/NotFound'}
        '409': {$ref: '#/components/responses/Conflict'}
        '413': {$ref: '#/components/responses/TooLarge'}
        '503': {$ref: '#/components/responses/Unavailable'}
        default: {$ref: '#/components/responses/Failure'}
    delete:
      tags: [fence]
      operationId: dismissReconciliation
      x-access: [admin]
      summary: Accept the differences that a restore left
      description: The producer no longer needs attention for them, and its table is purged again.
      responses:
        '204':
          description: Done, and durable.
        '400': {$ref: '#/components/responses/BadRequest'}
        '401': {$ref: '#/components/responses/Unauthorized'}
        '403': {$ref: '#/components/responses/Forbidden'}
        '404': {$ref: '#/components/responses/NotFound'}
        '409': {$ref: '#/components/responses/Conflict'}
        '503': {$ref: '#/components/responses/Unavailable'}
        default: {$ref: '#/components/responses/Failure'}
  /producers/{name}/fence:
    parameters:
      - {$ref: '#/components/parameters/ProducerName'}
    delete:
      tags: [fence]
      operationId: detachFence
      x-access: [admin]
      summary: Stop waiting for `gateway fence`
      description: Checks go to the check URL again. Stop `gateway fence` first, or it attaches itself anew.
      responses:
        '204':
          description: Done, and durable.
        '400': {$ref: '#/components/responses/BadRequest'}
        '401': {$ref: '#/components/responses/Unauthorized'}
        '403': {$ref: '#/components/responses/Forbidden'}
        '404': {$ref: '#/components/responses/NotFound'}
        '409': {$ref: '#/components/responses/Conflict'}
        '503': {$ref: '#/components/responses/Unavailable'}
        default: {$ref: '#/components/responses/Failure'}
  /producers/{name}/fence/work:
    parameters:
      - {$ref: '#/components/parameters/ProducerName'}
    post:
      tags: [fence]
      operationId: takeFenceWork
      x-access: [named-producer]
      summary: Wait up to a second for a fence's work
      description: For `gateway fence`. From the first call on, the producer's checks come this way.
      responses:
        '200':
          description: The work, which may be none.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/FenceWork'}
        '400': {$ref: '#/components/responses/BadRequest'}
        '401': {$ref: '#/components/responses/Unauthorized'}
        '403': {$ref: '#/components/responses/Forbidden'}
        '404': {$ref: '#/components/responses/NotFound'}
        '409': {$ref: '#/components/responses/Conflict'}
        '503': {$ref: '#/components/responses/Unavailable'}
        default: {$ref: '#/components/responses/Failure'}
  /producers/{name}/fence/report:
    parameters:
      - {$ref: '#/components/parameters/ProducerName'}
    post:
      tags: [fence]
      operationId: reportFenceWork
      x-access: [named-producer]
      summary: Hand in a fence's work
      description: For `gateway fence`.
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: '#/components/schemas/FenceReport'}
      responses:
        '204':
          description: Taken.
        '400': {$ref: '#/components/responses/BadRequest'}
        '401': {$ref: '#/components/responses/Unauthorized'}
        '403': {$ref: '#/components/responses/Forbidden'}
        '404': {$ref: '#/components/responses/NotFound'}
        '409': {$ref: '#/components/responses/Conflict'}
        '413': {$ref: '#/components/responses/TooLarge'}
        '503': {$ref: '#/components/responses/Unavailable'}
        default: {$ref: '#/components/responses/Failure'}
  /fence/relay:
    post:
      tags: [fence]
      operationId: relayFenceRows
      x-access: [producer]
      summary: Publish the halves that fence rows carry
      description: For `gateway fence` and the Go client. Each row is judged as a `POST /publish` is, in order, up to the first that fails.
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: '#/components/schemas/FenceRows'}
      responses:
        '200':
          description: A result for each row that was tried.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/BatchResults'}
        '400': {$ref: '#/components/responses/BadRequest'}
        '401': {$ref: '#/components/responses/Unauthorized'}
        '403': {$ref: '#/components/responses/Forbidden'}
        '413': {$ref: '#/components/responses/TooLarge'}
        '429': {$ref: '#/components/responses/TooManyRequests'}
        '503': {$ref: '#/components/responses/Unavailable'}
        default: {$ref: '#/components/responses/Failure'}
  /fence/lookup:
    post:
      tags: [fence]
      operationId: lookUpFenceRows
      x-access: [producer]
      summary: Find the transactions of fence rows
      description: For `gateway fence` and the Go client.
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: '#/components/schemas/FenceLookup'}
      responses:
        '200':
          description: Those that the gateway has.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/FenceFound'}
        '400': {$ref: '#/components/responses/BadRequest'}
        '401': {$ref: '#/components/responses/Unauthorized'}
        '403': {$ref: '#/components/responses/Forbidden'}
        '413': {$ref: '#/components/responses/TooLarge'}
        '503': {$ref: '#/components/responses/Unavailable'}
        default: {$ref: '#/components/responses/Failure'}
  /ws:
    get:
      tags: [consuming]
      operationId: subscribe
      x-access: [viewer, consumer]
      summary: Consume over WebSocket
      description: With `group`, a member of that group; without, a tail. `asyncapi.yaml` describes the frames. Past the `Origin`
        check, a bad request is upgraded, gets an `error` frame, and is closed with 4400, 4401, 4403 or 4404.
      parameters:
        - name: topic
          in: query
          description: The topic to read.
          schema: {type: string, pattern: '^[A-Za-z0-9][A-Za-z0-9._-]{0,127}$'}
          required: true
        - name: group
          in: query
          description: The group to join.
          schema: {type: string, pattern: '^[A-Za-z0-9][A-Za-z0-9._-]{0,127}$'}
          x-go-type-skip-optional-pointer: false
        - name: window
          in: query
          description: 'Groups only: most unsettled messages at once.'
          schema: {type: integer, minimum: 1, maximum: 10000, default: 32}
          x-go-type-skip-optional-pointer: false
        - name: from
          in: query
          description: 'Tails only: `earliest`, `latest`, an inclusive offset, or an RFC 3339 time. Default `latest`.'
          schema: {type: string}
          x-go-type-skip-optional-pointer: false
        - name: epoch
          in: query
          description: 'Tails only: the epoch in which `from` was an offset.'
          schema: {type: string}
          x-go-type-skip-optional-pointer: false
        - name: key
          in: query
          description: 'Tails only: just this business key.'
          schema: {type: string}
          x-go-type-skip-optional-pointer: false
        - name: tag
          in: query
          description: 'Tails only: just this tag, or any of `a || b`. `*` is every message.'
          schema: {type: string}
          x-go-type-skip-optional-pointer: false
        - name: filter
          in: query
          description: 'Tails only: just the messages that this expression matches, as a group''s `filter`. It narrows `key` and `tag`.'
          schema: {type: string}
          x-go-type-skip-optional-pointer: false
        - name: ticket
          in: query
          description: From `POST /tickets`, in place of a token. It supplies its `group` and `key`.
          schema: {type: string}
          x-go-type-skip-optional-pointer: false
      responses:
        '101':
          description: The socket is open.
        '400': {$ref: '#/components/responses/BadRequest'}
        '401': {$ref: '#/components/responses/Unauthorized'}
        '403': {$ref: '#/components/responses/Forbidden'}
        '503': {$ref: '#/components/responses/Unavailable'}
        default: {$ref: '#/components/responses/Failure'}
  /topics:
    get:
      tags: [topics]
      operationId: listTopics
      x-access: [viewer]
      summary: List topics
      parameters:
        - {$ref: '#/components/parameters/Limit'}
        - {$ref: '#/components/parameters/Cursor'}
      responses:
        '200':
          description: By name.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/TopicList'}
        '400': {$ref: '#/components/responses/BadRequest'}
        '401': {$ref: '#/components/responses/Unauthorized'}
        '403': {$ref: '#/components/responses/Forbidden'}
        '503': {$ref: '#/components/responses/Unavailable'}
        default: {$ref: '#/components/responses/Failure'}
  /topics/{topic}:
    parameters:
      - {$ref: '#/components/parameters/TopicName'}
    get:
      tags: [topics]
      operationId: getTopic
      x-access: [viewer]
      summary: Show a topic
      responses:
        '200':
          description: The topic.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Topic'}
        '400': {$ref: '#/components/responses/BadRequest'}
        '401': {$ref: '#/components/responses/Unauthorized'}
        '403': {$ref: '#/components/responses/Forbidden'}
        '404': {$ref: '#/components/responses/NotFound'}
        '503': {$ref: '#/components/responses/Unavailable'}
        default: {$ref: '#/components/responses/Failure'}
    put:
      tags: [topics]
      operationId: putTopic
      x-access: [admin]
      summary: Create a topic, or replace its settings
      description: Neither setting removes a message that a group still owes or holds as a dead letter.
      parameters:
        - name: dryRun
          in: query
          description: Change nothing, and answer with `wouldRemove`.
          schema: {type: boolean}
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: '#/components/schemas/TopicSettings'}
      responses:
        '200':
          description: The topic.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Topic'}
        '400': {$ref: '#/components/responses/BadRequest'}
        '401': {$ref: '#/components/responses/Unauthorized'}
        '403': {$ref: '#/components/responses/Forbidden'}
        '413': {$ref: '#/components/responses/TooLarge'}
        '503': {$ref: '#/components/responses/Unavailable'}
        default: {$ref: '#/components/responses/Failure'}
    patch:
      tags: [topics]
      operationId: patchTopic
      x-access: [admin]
      summary: Change some of a topic's settings
      parameters:
        - name: dryRun
          in: query
          description: Change nothing, and answer with `wouldRemove`.
          schema: {type: boolean}
      requestBody:
        required: true
        content:
          application/merge-patch+json:
            schema: {$ref: '#/components/schemas/Patch'}
      responses:
        '200':
          description: The topic.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Topic'}
        '400': {$ref: '#/components/responses/BadRequest'}
        '401': {$ref: '#/components/responses/Unauthorized'}
        '403': {$ref: '#/components/responses/Forbidden'}
        '404': {$ref: '#/components/responses/NotFound'}
        '413': {$ref: '#/components/responses/TooLarge'}
        '503': {$ref: '#/components/responses/Unavailable'}
        default: {$ref: '#/components/responses/Failure'}
    delete:
      tags: [topics]
      operationId: deleteTopic
      x-access: [admin]
      summary: Delete a topic, its messages and its groups
      responses:
        '204':
          description: Done, and durable.
        '400': {$ref: '#/components/responses/BadRequest'}
        '401': {$ref: '#/components/responses/Unauthorized'}
        '403': {$ref: '#/components/responses/Forbidden'}
        '404': {$ref: '#/components/responses/NotFound'}
        '503': {$ref: '#/components/responses/Unavailable'}
        default: {$ref: '#/components/responses/Failure'}
  /topics/{topic}/messages:
    parameters:
      - {$ref: '#/components/parameters/TopicName'}
    get:
      tags: [consuming]
      operationId: browse
      x-access: [viewer, tail]
      summary: Browse the log
      parameters:
        - name: from
          in: query
          description: '`earliest`, `latest`, an inclusive offset, or an RFC 3339 time. Default `earliest`.'
          schema: {type: string}
          x-go-type-skip-optional-pointer: false
        - name: filter
          in: query
          description: Just the messages that this expression matches, as a group's `filter`.
          schema: {type: string}
        - {$ref: '#/components/parameters/Limit'}
        - {$ref: '#/components/parameters/Cursor'}
      responses:
        '200':
          description: In log order. A page also stops at about 4 MiB. With `filter` it looks at about 10,000 messages, so it
            may be empty and still have a `nextCursor`.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/DeliveryList'}
        '400': {$ref: '#/components/responses/BadRequest'}
        '401': {$ref: '#/components/responses/Unauthorized'}
        '403': {$ref: '#/components/responses/Forbidden'}
        '404': {$ref: '#/components/responses/NotFound'}
        '503': {$ref: '#/components/responses/Unavailable'}
        default: {$ref: '#/components/responses/Failure'}
  /groups:
    get:
      tags: [topics]
      operationId: listAllGroups
      x-access: [viewer]
      summary: List the groups of every topic
      parameters:
        - {$ref: '#/components/parameters/Limit'}
        - {$ref: '#/components/parameters/Cursor'}
        - name: trouble
          in: query
          description: List only the groups that have this kind of trouble. The answer is one page of the worst `limit`, so it takes no `cursor`.
          schema: {$ref: '#/components/schemas/Trouble'}
          x-go-type-skip-optional-pointer: false
      responses:
        '200':
          description: By topic, then name. With `trouble`, the worst first.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/GroupList'}
        '400': {$ref: '#/components/responses/BadRequest'}
        '401': {$ref: '#/components/responses/Unauthorized'}
        '403': {$ref: '#/components/responses/Forbidden'}
        '503': {$ref: '#/components/responses/Unavailable'}
        default: {$ref: '#/components/responses/Failure'}
  /topics/{topic}/groups:
    parameters:
      - {$ref: '#/components/parameters/TopicName'}
    get:
      tags: [topics]
      operationId: listGroups
      x-access: [viewer]
      summary: List a topic's groups
      parameters:
        - {$ref: '#/components/parameters/Limit'}
        - {$ref: '#/components/parameters/Cursor'}
      responses:
        '200':
          description: By name.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/GroupList'}
        '400': {$ref: '#/components/responses/BadRequest'}
        '401': {$ref: '#/components/responses/Unauthorized'}
        '403': {$ref: '#/components/responses/Forbidden'}
        '404': {$ref: '#/components/responses/NotFound'}
        '503': {$ref: '#/components/responses/Unavailable'}
        default: {$ref: '#/components/responses/Failure'}
  /topics/{topic}/groups/{group}:
    parameters:
      - {$ref: '#/components/parameters/TopicName'}
      - {$ref: '#/components/parameters/GroupName'}
    get:
      tags: [topics]
      operationId: getGroup
      x-access: [viewer, group]
      summary: Show a group
      responses:
        '200':
          description: The group.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Group'}
        '400': {$ref: '#/components/responses/BadRequest'}
        '401': {$ref: '#/components/responses/Unauthorized'}
        '403': {$ref: '#/components/responses/Forbidden'}
        '404': {$ref: '#/components/responses/NotFound'}
        '503': {$ref: '#/components/responses/Unavailable'}
        default: {$ref: '#/components/responses/Failure'}
    put:
      tags: [topics]
      operationId: putGroup
      x-access: [admin]
      summary: Create a group, or replace its settings
      parameters:
        - {$ref: '#/components/parameters/DryRun'}
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: '#/components/schemas/GroupSettings'}
      responses:
        '200':
          description: The group.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Group'}
        '400': {$ref: '#/components/responses/BadRequest'}
        '401': {$ref: '#/components/responses/Unauthorized'}
        '403': {$ref: '#/components/responses/Forbidden'}
        '413': {$ref: '#/components/responses/TooLarge'}
        '503': {$ref: '#/components/responses/Unavailable'}
        default: {$ref: '#/components/responses/Failure'}
      callbacks:
        push:
          '{$request.body#/push/url}':
            post:
              summary: The gateway pushes a message
              description: Signed as Standard Webhooks, like a check. It carries the message's `traceparent` and `tracestate`.
              security: []
              parameters:
                - name: webhook-id
                  in: header
                  required: true
                  description: The same for all of a message's attempts in one group.
                  schema: {type: string}
                - {name: webhook-timestamp, in: header, required: true, schema: {type: string}}
                - {name: webhook-signature, in: header, required: true, schema: {type: string}}
              requestBody:
                required: true
                content:
                  application/json:
                    schema: {$ref: '#/components/schemas/Delivery'}
              responses:
                2XX:
                  description: An ack.
                default:
                  description: A nack, but 429, 502, 503 and 504 mean that the endpoint is down, and spend no attempt.
                    `Retry-After` is honoured. A `Halfway-Nack` header of `dead` or `snooze` acts as that field of a nack does.
    patch:
      tags: [topics]
      operationId: patchGroup
      x-access: [admin]
      summary: Change some of a group's settings
      requestBody:
        required: true
        content:
          application/merge-patch+json:
            schema: {$ref: '#/components/schemas/Patch'}
      responses:
        '200':
          description: The group.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Group'}
        '400': {$ref: '#/components/responses/BadRequest'}
        '401': {$ref: '#/components/responses/Unauthorized'}
        '403': {$ref: '#/components/responses/Forbidden'}
        '404': {$ref: '#/components/responses/NotFound'}
        '413': {$ref: '#/components/responses/TooLarge'}
        '503': {$ref: '#/components/responses/Unavailable'}
        default: {$ref: '#/components/responses/Failure'}
    delete:
      tags: [topics]
      operationId: deleteGroup
      x-access: [admin]
      summary: Delete a group and its dead letters
      responses:
        '204':
          description: Done, and durable.
        '400': {$ref: '#/components/responses/BadRequest'}
        '401': {$ref: '#/components/responses/Unauthorized'}
        '403': {$ref: '#/components/responses/Forbidden'}
        '404': {$ref: '#/components/responses/NotFound'}
        '503': {$ref: '#/components/responses/Unavailable'}
        default: {$ref: '#/components/responses/Failure'}
  /topics/{topic}/groups/{group}/secret:
    parameters:
      - {$ref: '#/components/parameters/TopicName'}
      - {$ref: '#/components/parameters/GroupName'}
    get:
      tags: [topics]
      operationId: getPushSecret
      x-access: [admin]
      summary: Show a push group's signing secret
      responses:
        '200':
          description: The secret.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Secret'}
        '400': {$ref: '#/components/responses/BadRequest'}
        '401': {$ref: '#/components/responses/Unauthorized'}
        '403': {$ref: '#/components/responses/Forbidden'}
        '404': {$ref: '#/components/responses/NotFound'}
        '503': {$ref: '#/components/responses/Unavailable'}
        default: {$ref: '#/components/responses/Failure'}
  /topics/{topic}/groups/{group}/rotate:
    parameters:
      - {$ref: '#/components/parameters/TopicName'}
      - {$ref: '#/components/parameters/GroupName'}
    post:
      tags: [topics]
      operationId: rotatePushSecret
      x-access: [admin]
      summary: Replace a push group's signing secret, with no outage
      description: For a day, each call also carries a signature by the secret that was replaced.
      requestBody:
        required: false
        content:
          application/json:
            schema: {$ref: '#/components/schemas/Rotation'}
      responses:
        '200':
          description: The new secret.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Secret'}
        '400': {$ref: '#/components/responses/BadRequest'}
        '401': {$ref: '#/components/responses/Unauthorized'}
        '403': {$ref: '#/components/responses/Forbidden'}
        '404': {$ref: '#/components/responses/NotFound'}
        '413': {$ref: '#/components/responses/TooLarge'}
        '503': {$ref: '#/components/responses/Unavailable'}
        default: {$ref: '#/components/responses/Failure'}
  /topics/{topic}/groups/{group}/pull:
    parameters:
      - {$ref: '#/components/parameters/TopicName'}
      - {$ref: '#/components/parameters/GroupName'}
    post:
      tags: [consuming]
      operationId: pull
      x-access: [group]
      summary: Take messages, waiting for the first
      description: The topic and the group appear on first use.
      requestBody:
        required: false
        content:
          application/json:
            schema: {$ref: '#/components/schemas/Pull'}
      responses:
        '200':
          description: Leased for the group's `ackTimeout`. Empty if the wait ran out.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Pulled'}
        '400': {$ref: '#/components/responses/BadRequest'}
        '401': {$ref: '#/components/responses/Unauthorized'}
        '403': {$ref: '#/components/responses/Forbidden'}
        '404': {$ref: '#/components/responses/NotFound'}
        '409': {$ref: '#/components/responses/Conflict'}
        '413': {$ref: '#/components/responses/TooLarge'}
        '503': {$ref: '#/components/responses/Unavailable'}
        default: {$ref: '#/components/responses/Failure'}
  /topics/{topic}/groups/{group}/ack:
    parameters:
      - {$ref: '#/components/parameters/TopicName'}
      - {$ref: '#/components/parameters/GroupName'}
    post:
      tags: [consuming]
      operationId: ack
      x-access: [group]
      summary: Acknowledge messages
      description: An ack counts even if late or repeated.
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: '#/components/schemas/Receipts'}
      responses:
        '204':
          description: Done, and durable.
        '400': {$ref: '#/components/responses/BadRequest'}
        '401': {$ref: '#/components/responses/Unauthorized'}
        '403': {$ref: '#/components/responses/Forbidden'}
        '404': {$ref: '#/components/responses/NotFound'}
        '413': {$ref: '#/components/responses/TooLarge'}
        '503': {$ref: '#/components/responses/Unavailable'}
        default: {$ref: '#/components/responses/Failure'}
  /topics/{topic}/groups/{group}/nack:
    parameters:
      - {$ref: '#/components/parameters/TopicName'}
      - {$ref: '#/components/parameters/GroupName'}
    post:
      tags: [consuming]
      operationId: nack
      x-access: [group]
      summary: Give messages back for a retry
      description: Spends an attempt. A stale receipt does nothing.
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: '#/components/schemas/Nack'}
      responses:
        '204':
          description: Done, and durable.
        '400': {$ref: '#/components/responses/BadRequest'}
        '401': {$ref: '#/components/responses/Unauthorized'}
        '403': {$ref: '#/components/responses/Forbidden'}
        '404': {$ref: '#/components/responses/NotFound'}
        '413': {$ref: '#/components/responses/TooLarge'}
        '503': {$ref: '#/components/responses/Unavailable'}
        default: {$ref: '#/components/responses/Failure'}
  /topics/{topic}/groups/{group}/extend:
    parameters:
      - {$ref: '#/components/parameters/TopicName'}
      - {$ref: '#/components/parameters/GroupName'}
    post:
      tags: [consuming]
      operationId: extend
      x-access: [group]
      summary: Renew leases
      description: Each lease runs for `ackTimeout` from now. A stale receipt does nothing.
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: '#/components/schemas/Receipts'}
      responses:
        '204':
          description: Done, and durable.
        '400': {$ref: '#/components/responses/BadRequest'}
        '401': {$ref: '#/components/responses/Unauthorized'}
        '403': {$ref: '#/components/responses/Forbidden'}
        '404': {$ref: '#/components/responses/NotFound'}
        '413': {$ref: '#/components/responses/TooLarge'}
        '503': {$ref: '#/components/responses/Unavailable'}
        default: {$ref: '#/components/responses/Failure'}
  /topics/{topic}/groups/{group}/seek:
    parameters:
      - {$ref: '#/components/parameters/TopicName'}
      - {$ref: '#/components/parameters/GroupName'}
    post:
      tags: [topics]
      operationId: seek
      x-access: [admin]
      summary: Move a group in the log
      description: The group owes everything from there on, and nothing before. Older receipts do nothing. Dead letters stay.
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: '#/components/schemas/Seek'}
      responses:
        '200':
          description: The group.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Group'}
        '400': {$ref: '#/components/responses/BadRequest'}
        '401': {$ref: '#/components/responses/Unauthorized'}
        '403': {$ref: '#/components/responses/Forbidden'}
        '404': {$ref: '#/components/responses/NotFound'}
        '413': {$ref: '#/components/responses/TooLarge'}
        '503': {$ref: '#/components/responses/Unavailable'}
        default: {$ref: '#/components/responses/Failure'}
  /topics/{topic}/groups/{group}/dead:
    parameters:
      - {$ref: '#/components/parameters/TopicName'}
      - {$ref: '#/components/parameters/GroupName'}
    get:
      tags: [topics]
      operationId: listDeadLetters
      x-access: [viewer, group]
      summary: List dead letters
      parameters:
        - {$ref: '#/components/parameters/Limit'}
        - {$ref: '#/components/parameters/Cursor'}
      responses:
        '200':
          description: In log order. A page also stops at about 4 MiB.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/DeadLetterList'}
        '400': {$ref: '#/components/responses/BadRequest'}
        '401': {$ref: '#/components/responses/Unauthorized'}
        '403': {$ref: '#/components/responses/Forbidden'}
        '404': {$ref: '#/components/responses/NotFound'}
        '503': {$ref: '#/components/responses/Unavailable'}
        default: {$ref: '#/components/responses/Failure'}
    delete:
      tags: [topics]
      operationId: deleteDeadLetters
      x-access: [admin]
      summary: Delete dead letters
      parameters:
        - name: id
          in: query
          description: Only this message. Omit for all.
          schema: {type: string}
          x-go-type-skip-optional-pointer: false
      responses:
        '204':
          description: Done, and durable.
        '400': {$ref: '#/components/responses/BadRequest'}
        '401': {$ref: '#/components/responses/Unauthorized'}
        '403': {$ref: '#/components/responses/Forbidden'}
        '404': {$ref: '#/components/responses/NotFound'}
        '503': {$ref: '#/components/responses/Unavailable'}
        default: {$ref: '#/components/responses/Failure'}
  /topics/{topic}/groups/{group}/discard:
    parameters:
      - {$ref: '#/components/parameters/TopicName'}
      - {$ref: '#/components/parameters/GroupName'}
    post:
      tags: [topics]
      operationId: discard
      x-access: [admin]
      summary: Give up dead letters, and count them
      parameters:
        - name: dryRun
          in: query
          description: Count them, and change nothing.
          schema: {type: boolean}
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: '#/components/schemas/Discard'}
      responses:
        '200':
          description: Ids that are not dead letters are passed over.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Discarded'}
        '400': {$ref: '#/components/responses/BadRequest'}
        '401': {$ref: '#/components/responses/Unauthorized'}
        '403': {$ref: '#/components/responses/Forbidden'}
        '404': {$ref: '#/components/responses/NotFound'}
        '413': {$ref: '#/components/responses/TooLarge'}
        '503': {$ref: '#/components/responses/Unavailable'}
        default: {$ref: '#/components/responses/Failure'}
  /topics/{topic}/groups/{group}/redrive:
    parameters:
      - {$ref: '#/components/parameters/TopicName'}
      - {$ref: '#/components/parameters/GroupName'}
    post:
      tags: [topics]
      operationId: redrive
      x-access: [admin]
      summary: Offer dead letters again, to this group alone
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: '#/components/schemas/Redrive'}
      responses:
        '200':
          description: They start again at attempt 1. Ids that are not dead letters are passed over.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Redriven'}
        '400': {$ref: '#/components/responses/BadRequest'}
        '401': {$ref: '#/components/responses/Unauthorized'}
        '403': {$ref: '#/components/responses/Forbidden'}
        '404': {$ref: '#/components/responses/NotFound'}
        '413': {$ref: '#/components/responses/TooLarge'}
        '503': {$ref: '#/components/responses/Unavailable'}
        default: {$ref: '#/components/responses/Failure'}
  /me:
    get:
      tags: [access]
      operationId: getMe
      x-access: [any]
      summary: Show the caller's name and rights
      responses:
        '200':
          description: The caller.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Caller'}
        '400': {$ref: '#/components/responses/BadRequest'}
        '401': {$ref: '#/components/responses/Unauthorized'}
        '403': {$ref: '#/components/responses/Forbidden'}
        '503': {$ref: '#/components/responses/Unavailable'}
        default: {$ref: '#/components/responses/Failure'}
  /tokens:
    get:
      tags: [access]
      operationId: listTokens
      x-access: [viewer]
      summary: List tokens
      parameters:
        - {$ref: '#/components/parameters/Limit'}
        - {$ref: '#/components/parameters/Cursor'}
      responses:
        '200':
          description: Oldest first, without their secrets.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/TokenList'}
        '400': {$ref: '#/components/responses/BadRequest'}
        '401': {$ref: '#/components/responses/Unauthorized'}
        '403': {$ref: '#/components/responses/Forbidden'}
        '503': {$ref: '#/components/responses/Unavailable'}
        default: {$ref: '#/components/responses/Failure'}
    post:
      tags: [access]
      operationId: createToken
      x-access: [admin]
      summary: Create a token
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: '#/components/schemas/Grant'}
      responses:
        '201':
          description: The secret is shown this once.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Token'}
        '400': {$ref: '#/components/responses/BadRequest'}
        '401': {$ref: '#/components/responses/Unauthorized'}
        '403': {$ref: '#/components/responses/Forbidden'}
        '413': {$ref: '#/components/responses/TooLarge'}
        '503': {$ref: '#/components/responses/Unavailable'}
        default: {$ref: '#/components/responses/Failure'}
  /tokens/{id}:
    parameters:
      - name: id
        in: path
        required: true
        schema: {type: string, pattern: '^[A-Za-z0-9][A-Za-z0-9._-]{0,127}$'}
        example: 01KDXR5Z8Q3M7V2B9C4N6T1HGA
    delete:
      tags: [access]
      operationId: deleteToken
      x-access: [admin]
      summary: Revoke a token, and close its sockets
      responses:
        '204':
          description: Done, and durable.
        '400': {$ref: '#/components/responses/BadRequest'}
        '401': {$ref: '#/components/responses/Unauthorized'}
        '403': {$ref: '#/components/responses/Forbidden'}
        '404': {$ref: '#/components/responses/NotFound'}
        '503': {$ref: '#/components/responses/Unavailable'}
        default: {$ref: '#/components/responses/Failure'}
  /tickets:
    post:
      tags: [access]
      operationId: createTicket
      x-access: [viewer, consumer]
      summary: Create a ticket for a browser
      description: A ticket is checked at connect, and never exceeds or outlives its issuer's token.
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: '#/components/schemas/TicketRequest'}
      responses:
        '201':
          description: For `/ws?topic=...&ticket=`.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Ticket'}
        '400': {$ref: '#/components/responses/BadRequest'}
        '401': {$ref: '#/components/responses/Unauthorized'}
        '403': {$ref: '#/components/responses/Forbidden'}
        '413': {$ref: '#/components/responses/TooLarge'}
        '503': {$ref: '#/components/responses/Unavailable'}
        default: {$ref: '#/components/responses/Failure'}
  /backup:
    get:
      tags: [backup]
      operationId: backup
      x-access: [admin]
      summary: Download one consistent snapshot
      description: The root admin token gets every namespace, and any other admin its own.
      responses:
        '200':
          description: A file for `gateway restore`.
          content:
            application/octet-stream:
              schema: {type: string, format: binary}
        '400': {$ref: '#/components/responses/BadRequest'}
        '401': {$ref: '#/components/responses/Unauthorized'}
        '403': {$ref: '#/components/responses/Forbidden'}
        '503': {$ref: '#/components/responses/Unavailable'}
        default: {$ref: '#/components/responses/Failure'}
  /namespaces:
    get:
      tags: [access]
      operationId: listNamespaces
      x-access: [root]
      summary: List namespaces
      responses:
        '200':
          description: All of them, by name.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/NamespaceList'}
        '400': {$ref: '#/components/responses/BadRequest'}
        '401': {$ref: '#/components/responses/Unauthorized'}
        '403': {$ref: '#/components/responses/Forbidden'}
        '503': {$ref: '#/components/responses/Unavailable'}
        default: {$ref: '#/components/responses/Failure'}
  /namespaces/{name}:
    parameters:
      - name: name
        in: path
        required: true
        schema: {type: string, pattern: '^[A-Za-z0-9][A-Za-z0-9._-]{0,127}$'}
        example: payments
    put:
      tags: [access]
      operationId: putNamespace
      x-access: [root]
      summary: Create a namespace, and issue an admin token for it
      description: A namespace is a separate set of topics, producers, transactions and tokens, and a request's token picks
        it. Each call issues another token, so a lost answer can be asked for again. An omitted `maxBytes` stays as it is.
      requestBody:
        required: false
        content:
          application/json:
            schema: {$ref: '#/components/schemas/NamespaceSettings'}
      responses:
        '200':
          description: The secret is shown this once.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Namespace'}
        '413': {$ref: '#/components/responses/TooLarge'}
        '400': {$ref: '#/components/responses/BadRequest'}
        '401': {$ref: '#/components/responses/Unauthorized'}
        '403': {$ref: '#/components/responses/Forbidden'}
        '503': {$ref: '#/components/responses/Unavailable'}
        default: {$ref: '#/components/responses/Failure'}
    get:
      tags: [access]
      operationId: getNamespace
      x-access: [root]
      summary: Show a namespace's size and limit
      responses:
        '200':
          description: The namespace.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/NamespaceUsage'}
        '400': {$ref: '#/components/responses/BadRequest'}
        '401': {$ref: '#/components/responses/Unauthorized'}
        '403': {$ref: '#/components/responses/Forbidden'}
        '404': {$ref: '#/components/responses/NotFound'}
        '503': {$ref: '#/components/responses/Unavailable'}
        default: {$ref: '#/components/responses/Failure'}
    patch:
      tags: [access]
      operationId: patchNamespace
      x-access: [root]
      summary: Set or lift a namespace's limit
      requestBody:
        required: true
        content:
          application/merge-patch+json:
            schema: {$ref: '#/components/schemas/Patch'}
      responses:
        '200':
          description: The namespace.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/NamespaceUsage'}
        '400': {$ref: '#/components/responses/BadRequest'}
        '401': {$ref: '#/components/responses/Unauthorized'}
        '403': {$ref: '#/components/responses/Forbidden'}
        '404': {$ref: '#/components/responses/NotFound'}
        '413': {$ref: '#/components/responses/TooLarge'}
        '503': {$ref: '#/components/responses/Unavailable'}
        default: {$ref: '#/components/responses/Failure'}
    delete:
      tags: [access]
      operationId: deleteNamespace
      x-access: [root]
      summary: Delete a namespace with all of its data
      description: Its tokens stop and its sockets close. Its data is removed in the background, and the name can then be used
        again. `default` cannot be deleted, and neither can one that a `--fence` names.
      responses:
        '204':
          description: Begun, and durable.
        '400': {$ref: '#/components/responses/BadRequest'}
        '401': {$ref: '#/components/responses/Unauthorized'}
        '403': {$ref: '#/components/responses/Forbidden'}
        '404': {$ref: '#/components/responses/NotFound'}
        '503': {$ref: '#/components/responses/Unavailable'}
        default: {$ref: '#/components/responses/Failure'}
  /cluster:
    get:
      tags: [gateway]
      operationId: getCluster
      x-access: [monitor]
      summary: List gateways, namespaces and their owners
      responses:
        '200':
          description: As of this gateway's latest heartbeat.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Cluster'}
        '400': {$ref: '#/components/responses/BadRequest'}
        '401': {$ref: '#/components/responses/Unauthorized'}
        '403': {$ref: '#/components/responses/Forbidden'}
        '503': {$ref: '#/components/responses/Unavailable'}
        default: {$ref: '#/components/responses/Failure'}
  /stats:
    get:
      tags: [gateway]
      operationId: getStats
      x-access: [viewer]
      summary: Show counters and totals
      responses:
        '200':
          description: The gateway at a glance.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Stats'}
        '400': {$ref: '#/components/responses/BadRequest'}
        '401': {$ref: '#/components/responses/Unauthorized'}
        '403': {$ref: '#/components/responses/Forbidden'}
        '503': {$ref: '#/components/responses/Unavailable'}
        default: {$ref: '#/components/responses/Failure'}
  /metrics:
    get:
      tags: [gateway]
      operationId: getMetrics
      x-access: [monitor]
      summary: Metrics for Prometheus
      responses:
        '200':
          description: In the Prometheus text format.
          content:
            text/plain:
              schema: {type: string}
        '400': {$ref: '#/components/responses/BadRequest'}
        '401': {$ref: '#/components/responses/Unauthorized'}
        '403': {$ref: '#/components/responses/Forbidden'}
        '503': {$ref: '#/components/responses/Unavailable'}
        default: {$ref: '#/components/responses/Failure'}
  /healthz:
    get:
      tags: [gateway]
      operationId: getHealth
      x-access: [public]
      summary: Is the process alive?
      security: []
      responses:
        '200':
          description: Alive.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Health'}
        '400': {$ref: '#/components/responses/BadRequest'}
        '403': {$ref: '#/components/responses/Forbidden'}
        default: {$ref: '#/components/responses/Failure'}
  /readyz:
    get:
      tags: [gateway]
      operationId: getReadiness
      x-access: [public]
      summary: Does it take requests?
      security: []
      responses:
        '200':
          description: Ready.
          content:
            application/json:
              schema: {$ref: '#/components/schemas/Health'}
        '400': {$ref: '#/components/responses/BadRequest'}
        '403': {$ref: '#/components/responses/Forbidden'}
        '503': {$ref: '#/components/responses/Unavailable'}
        default: {$ref: '#/components/responses/Failure'}
components:
  securitySchemes:
    bearer:
      type: http
      scheme: bearer
      description: Not needed on loopback with no `--admin-token`.
  parameters:
    TxId:
      name: id
      in: path
      required: true
      schema: {type: string, pattern: '^[A-Za-z0-9_-][A-Za-z0-9._-]{0,127}$'}
      example: 01KDXR5Z8Q3M7V2B9C4N6T1HGA
    ProducerName:
      name: name
      in: path
      required: true
      schema: {type: string, pattern: '^[A-Za-z0-9][A-Za-z0-9._-]{0,127}$'}
      example: orders
    TopicName:
      name: topic
      in: path
      required: true
      schema: {type: string, pattern: '^[A-Za-z0-9][A-Za-z0-9._-]{0,127}$'}
      example: orders
    GroupName:
      name: group
      in: path
      required: true
      schema: {type: string, pattern: '^[A-Za-z0-9][A-Za-z0-9._-]{0,127}$'}
      example: inventory
    DryRun:
      name: dryRun
      in: query
      description: Change nothing, and answer with the settings as they would be. A secret or a header's value that would replace
        another is shown as `(changed)`.
      schema: {type: boolean}
    Limit:
      name: limit
      in: query
      description: Most items to return.
      schema: {type: integer, minimum: 1, maximum: 1000, default: 100}
      x-go-type-skip-optional-pointer: false
    Cursor:
      name: cursor
      in: query
      description: The last page's `nextCursor`.
      schema: {type: string}
      x-go-type-skip-optional-pointer: false
  responses:
    BadRequest:
      description: |
        Nothing was stored.
        - `invalid_json`: the body is not JSON in UTF-8.
        - `invalid_request`: a field or parameter is missing, unknown, repeated or out of range.
        - `unknown_producer`: the producer is not registered.
        - `bad_receipt`: a receipt is malformed, or is another group's.
        - `target_refused`: the gateway may not call this check URL or push URL.
      content:
        application/problem+json:
          schema: {$ref: '#/components/schemas/Problem'}
          example:
            title: Bad Request
            status: 400
            code: invalid_request
            detail: 'topic is missing: name the topic to send to'
    Unauthorized:
      description: '`unauthorized`: the token or ticket is missing, unknown, expired or revoked.'
      content:
        application/problem+json:
          schema: {$ref: '#/components/schemas/Problem'}
          example:
            title: Unauthorized
            status: 401
            code: unauthorized
            detail: 'send a token as "Authorization: Bearer TOKEN"'
    Forbidden:
      description: |
        - `origin_refused`: the page's `Origin` is not admitted by `--allow-origin`.
        - `host_refused`: a gateway with no login answers only to loopback names, and not through a proxy.
        - `forbidden`: the token lacks the right.
      content:
        application/problem+json:
          schema: {$ref: '#/components/schemas/Problem'}
          example:
            title: Forbidden
            status: 403
            code: origin_refused
            detail: 'pages from "https://shop.example" may not call this gateway: admit them with --allow-origin'
    NotFound:
      description: '`tx_not_found`, `producer_not_found`, `topic_not_found`, `group_not_found`, `token_not_found`,
        `namespace_not_found`, or `not_found` for an unknown route.'
      content:
        application/problem+json:
          schema: {$ref: '#/components/schemas/Problem'}
          example:
            title: Not Found
            status: 404
            code: tx_not_found
            detail: no transaction has the id "attempt-1"
    Conflict:
      description: |
        - `tx_id_taken`: the `txId` exists with another producer or other messages.
        - `already_decided`: the transaction was decided otherwise; see `state` and `decidedBy`.
        - `not_cancellable`: none of the transaction's messages is still delayed.
        - `not_repairable`: only a rolled-back transaction can be repaired, and with no conflict only by `overturn`.
        - `no_conflict`: a `strict` dismissal found no conflict.
        - `producer_in_use`: the producer has undecided halves or a `--fence`, or is `default`.
        - `fence_elsewhere`: the producer has no fence, or it is not run where this call needs it.
        - `push_group`: the group is pushed to a URL, so it takes no sockets or pulls.
      content:
        application/problem+json:
          schema: {$ref: '#/components/schemas/Problem'}
          example:
            title: Conflict
            status: 409
            code: tx_id_taken
            detail: 'txId "attempt-1" already names other messages: give each attempt a new txId'
    TooLarge:
      description: '`too_large`: the request (8 MiB), a body (4 MiB), a key, a tag or the headers are over their size limit.'
      content:
        application/problem+json:
          schema: {$ref: '#/components/schemas/Problem'}
          example:
            title: Request Entity Too Large
            status: 413
            code: too_large
            detail: body is 5242880 bytes, and the limit is 4194304
    TooManyRequests:
      description: |
        - `too_many_pending`: the producer has 1,000,000 undecided halves.
        - `overloaded`: the gateway is shedding new messages.
      headers:
        Retry-After:
          description: Seconds to wait.
          required: true
          schema: {type: integer}
      content:
        application/problem+json:
          schema: {$ref: '#/components/schemas/Problem'}
          example:
            title: Too Many Requests
            status: 429
            code: too_many_pending
            detail: 'producer "orders" has 1000000 undecided halves: decide some first'
    InsufficientStorage:
      description: '`disk_low`: free space is under `--min-free-disk`. `namespace_full`: the namespace has reached its `maxBytes`.
        Decisions and acks go on.'
      content:
        application/problem+json:
          schema: {$ref: '#/components/schemas/Problem'}
          example:
            title: Insufficient Storage
            status: 507
            code: disk_low
            detail: the disk is nearly full; topic "orders" holds the most data
    Unavailable:
      description: '`unavailable`: the gateway is stopping, is overloaded, or could not write. The outcome of a write is unknown:
        repeat it.'
      headers:
        Retry-After:
          description: Seconds to wait.
          required: true
          schema: {type: integer}
      content:
        application/problem+json:
          schema: {$ref: '#/components/schemas/Problem'}
          example:
            title: Service Unavailable
            status: 503
            code: unavailable
            detail: 'the gateway is stopping: try again'
    Failure:
      description: |
        - 405 `method_not_allowed`
        - 408 `request_timeout`: the body arrived too slowly.
        - 500 `corrupt_data`: a stored record is damaged.
        - 500 `internal`: the gateway's log has the cause.
      content:
        application/problem+json:
          schema: {$ref: '#/components/schemas/Problem'}
          example:
            title: Internal Server Error
            status: 500
            code: corrupt_data
            detail: 'stored data is damaged: offset 17 of topic "orders" is missing'
  schemas:
    State:
      type: string
      description: A parked transaction ran out of checks. It is kept, and still takes a decision.
      enum: [pending, parked, committed, rolled_back]
    Decision:
      type: string
      description: Read in any letter case.
      enum: [commit, rollback, unknown]
    DecidedBy:
      type: string
      description: Who decided.
      enum: [producer, check, exhausted, operator]
    OnExhausted:
      type: string
      description: What becomes of a transaction whose last check decides nothing.
      enum: [park, rollback]
    Headers:
      type: object
      description: Up to 128 headers and 32 KiB of them, besides `traceparent` and `tracestate`. A message with no `traceparent` gets
        those of the request that brought it.
      maxProperties: 130
      additionalProperties: {type: string}
    Message:
      type: object
      description: A message has exactly one of `body` and `bodyBase64`.
      required: [topic]
      additionalProperties: false
      properties:
        topic: {type: string, pattern: '^[A-Za-z0-9][A-Za-z0-9._-]{0,127}$'}
        key:
          type: string
          description: The business key, up to 1 KiB. Searchable.
          maxLength: 1024
        orderingKey:
          type: string
          description: Messages that share it join the log in the order of their halves, and go one at a time in a group. Up to 1 KiB.
          maxLength: 1024
        tag:
          type: string
          description: What groups and tails filter on. Up to 128 bytes.
          maxLength: 128
        headers: {$ref: '#/components/schemas/Headers'}
        body:
          description: Any JSON value but null, up to 4 MiB and 100 levels deep. Delivered byte for byte.
          x-go-type: json.RawMessage
          x-omitempty: false
          x-omitzero: true
        bodyBase64:
          type: string
          description: A binary body, up to 4 MiB once decoded.
          format: byte
          x-omitempty: false
          x-omitzero: true
        delay:
          type: string
          description: How long after the commit the message joins the log. Up to 365 days.
          pattern: ^([0-9]*\.?[0-9]+(ns|us|µs|ms|s|m|h|d))+$
          x-go-type-skip-optional-pointer: false
        deliverAt:
          type: string
          description: In place of `delay`, when the message joins the log, up to a year ahead. A time that has passed means now.
          format: date-time
          x-go-type: string
          x-go-type-skip-optional-pointer: false
    Half:
      type: object
      description: One message's fields, or else `messages` for several that are decided together.
      additionalProperties: false
      properties:
        txId:
          type: string
          description: Names one attempt, and makes the request safe to repeat. Never reuse it. Generated if omitted.
          pattern: ^[A-Za-z0-9_-][A-Za-z0-9._-]{0,127}$
          x-go-type-skip-optional-pointer: false
        producer:
          type: string
          description: 'A registered producer. Default: the token''s, or `default`.'
          pattern: ^[A-Za-z0-9][A-Za-z0-9._-]{0,127}$
          x-go-type-skip-optional-pointer: false
        checkAfter:
          type: string
          description: 'Age at the first check. Default: the producer''s.'
          pattern: ^([0-9]*\.?[0-9]+(ns|us|µs|ms|s|m|h|d))+$
          x-go-type-skip-optional-pointer: false
        traceparent:
          type: string
          description: In place of the request's header, for a half that travels with others or later. Empty means no trace.
          x-go-type-skip-optional-pointer: false
        tracestate:
          type: string
          description: Goes with `traceparent`.
        topic: {type: string, pattern: '^[A-Za-z0-9][A-Za-z0-9._-]{0,127}$'}
        key:
          type: string
          description: The business key, up to 1 KiB. Searchable.
          maxLength: 1024
        orderingKey:
          type: string
          description: Messages that share it join the log in the order of their halves, and go one at a time in a group. Up to 1 KiB.
          maxLength: 1024
        tag:
          type: string
          description: What groups and tails filter on. Up to 128 bytes.
          maxLength: 128
        headers: {$ref: '#/components/schemas/Headers'}
        body:
          description: Any JSON value but null, up to 4 MiB and 100 levels deep. Delivered byte for byte.
          x-go-type: json.RawMessage
          x-omitempty: false
          x-omitzero: true
        bodyBase64:
          type: string
          description: A binary body, up to 4 MiB once decoded.
          format: byte
          x-omitempty: false
          x-omitzero: true
        delay:
          type: string
          description: How long after the commit the message joins the log. Up to 365 days.
          pattern: ^([0-9]*\.?[0-9]+(ns|us|µs|ms|s|m|h|d))+$
          x-go-type-skip-optional-pointer: false
        deliverAt:
          type: string
          description: In place of `delay`, when the message joins the log, up to a year ahead. A time that has passed means now.
          format: date-time
          x-go-type: string
          x-go-type-skip-optional-pointer: false
        messages:
          type: array
          nullable: true
          items: {$ref: '#/components/schemas/Message'}
          minItems: 1
          maxItems: 100
      example:
        topic: orders
        key: order-8812
        body:
          sku: A1
          qty: 2
      x-go-type-skip-optional-pointer: false
    Cancel:
      type: object
      additionalProperties: false
      properties:
        reason:
          type: string
          description: Kept in the history. Cut to its first 1 KiB.
      example:
        reason: the order was paid
    Repair:
      type: object
      additionalProperties: false
      properties:
        overturn:
          type: boolean
          description: Commit it even though it has no conflict.
        reason:
          type: string
          description: Kept in the history. Cut to its first 1 KiB.
      example:
        overturn: true
    Verdict:
      type: object
      required: [decision]
      additionalProperties: false
      properties:
        decision: {$ref: '#/components/schemas/Decision'}
        reason:
          type: string
          description: Kept in the history. Cut to its first 1 KiB.
        operator:
          type: boolean
          description: Record the decision as an operator's, which never makes a conflict. Needs `admin`.
      example:
        decision: commit
    Resolve:
      type: object
      required: [txId, decision]
      additionalProperties: false
      properties:
        txId: {type: string, pattern: '^[A-Za-z0-9_-][A-Za-z0-9._-]{0,127}$'}
        decision: {$ref: '#/components/schemas/Decision'}
        reason:
          type: string
          description: Kept in the history. Cut to its first 1 KiB.
        operator:
          type: boolean
          description: Record the decision as an operator's, which never makes a conflict. Needs `admin`.
      x-go-type-skip-optional-pointer: false
    Operation:
      type: object
      description: Exactly one of the three.
      additionalProperties: false
      properties:
        half: {$ref: '#/components/schemas/Half'}
        publish: {$ref: '#/components/schemas/Half'}
        resolve: {$ref: '#/components/schemas/Resolve'}
    Batch:
      type: object
      required: [operations]
      additionalProperties: false
      properties:
        operations:
          type: array
          items: {$ref: '#/components/schemas/Operation'}
          minItems: 1
          maxItems: 1000
      example:
        operations:
          - half:
              txId: attempt-1
              topic: orders
              body:
                sku: A1
          - resolve:
              txId: attempt-1
              decision: commit
    Result:
      type: object
      description: What the single call would have answered.
      required: [status]
      properties:
        status: {type: integer}
        transaction: {$ref: '#/components/schemas/Transaction'}
        problem: {$ref: '#/components/schemas/Problem'}
    BatchResults:
      type: object
      required: [results]
      properties:
        results:
          type: array
          items: {$ref: '#/components/schemas/Result'}
      example:
        results:
          - status: 201
            transaction:
              txId: attempt-1
              state: pending
              producer: default
              createdAt: '2027-01-02T09:30:00.123Z'
              checks: 0
              conflict: false
    Transaction:
      type: object
      description: Lists add `nextCheckAt`, and `messages` without their content. A search by `key` also gives its first 20
        results their `history` and each message's `groups`. `GET /tx/{id}` has everything.
      required: [txId, state, producer, createdAt, checks, conflict]
      properties:
        txId: {type: string}
        state: {$ref: '#/components/schemas/State'}
        producer: {type: string}
        createdAt: {type: string, format: date-time}
        decidedAt: {type: string, format: date-time}
        decidedBy: {$ref: '#/components/schemas/DecidedBy'}
        reason:
          type: string
          description: The reason that came with the decision.
        checks:
          type: integer
          description: Check calls made, probes aside.
        nextCheckAt:
          type: string
          description: Absent when no check is planned.
          format: date-time
        overdue:
          type: boolean
          description: Undecided, and past its `checkAfter`.
        conflict:
          type: boolean
          description: An opposite decision arrived, so the producer's database and the gateway may disagree.
        unchanged:
          type: boolean
          description: In the answer to an operator's decision, a repair or a cancel, says that it had been done before.
        warning:
          type: string
          description: '`no_check_url`: the producer has no check URL, so nobody will be asked about this half.'
        history:
          type: array
          description: 'Oldest first: the half, the decision, and the latest 128 other events.'
          items: {$ref: '#/components/schemas/Event'}
        messages:
          type: array
          items: {$ref: '#/components/schemas/TransactionMessage'}
      example:
        txId: 01KDXR5Z8Q3M7V2B9C4N6T1HGA
        state: pending
        producer: default
        createdAt: '2027-01-02T09:30:00.123Z'
        checks: 0
        conflict: false
      x-go-type-skip-optional-pointer: false
    EventType:
      type: string
      description: A probe is a check of a parked transaction. A conflict is an opposite decision, which was refused.
      enum: [half, check, probe, decision, parked, recheck, conflict, dismissed, repair, cancel]
    Event:
      type: object
      required: [type, at]
      properties:
        type: {$ref: '#/components/schemas/EventType'}
        at: {type: string, format: date-time}
        attempt:
          type: integer
          description: Of a check or probe.
        status:
          type: integer
          description: The HTTP status that the check URL answered.
        error:
          type: string
          description: Why the call decided nothing.
        decision: {$ref: '#/components/schemas/Decision'}
        by: {$ref: '#/components/schemas/DecidedBy'}
        actor:
          type: string
          description: The name of the token behind an operator's action. The root admin token's is `root`.
        reason: {type: string}
    TransactionMessage:
      type: object
      required: [id, topic]
      properties:
        id: {type: string}
        topic: {type: string}
        key: {type: string}
        orderingKey: {type: string}
        tag: {type: string}
        headers: {$ref: '#/components/schemas/Headers'}
        body:
          description: The JSON body, as it was sent.
          x-go-type: json.RawMessage
          x-omitempty: false
          x-omitzero: true
        bodyBase64: {type: string, format: byte, x-omitempty: false, x-omitzero: true}
        delay: {type: string}
        dueAt:
          type: string
          description: When a delayed message falls due.
          format: date-time
        cancelled:
          type: boolean
          description: It was withdrawn while it was delayed.
        held:
          type: boolean
          description: It is committed, and waits for earlier messages of its ordering key.
        heldBy:
          type: string
          description: The `txId` of the first undecided half ahead of it. A producer's token is not shown another producer's.
        holds:
          type: integer
          description: How many committed messages wait behind this undecided one, before the next undecided one.
        offset:
          type: integer
          description: Absent until it joins the log.
          format: int64
        removed:
          type: boolean
          description: Retention, a cancel or the deletion of its topic removed the message.
        groups:
          type: array
          items: {$ref: '#/components/schemas/Standing'}
    StandingState:
      type: string
      description: '`waiting`: not offered yet. `skipped`: passed over by the group''s tags or filter, its start or a seek. `discarded`: a dead
        letter that was given up.'
      enum: [waiting, in_flight, retrying, acked, dead, skipped, discarded]
    Standing:
      type: object
      description: Where a message stands in one group.
      required: [group, state]
      properties:
        group: {type: string}
        state: {$ref: '#/components/schemas/StandingState'}
        attempts:
          type: integer
          description: Attempts begun, while it is unsettled or dead.
        retryAt: {type: string, format: date-time}
        reason:
          type: string
          description: Why the last attempt failed.
    TransactionList:
      type: object
      required: [items]
      properties:
        items:
          type: array
          items: {$ref: '#/components/schemas/Transaction'}
        nextCursor:
          type: string
          description: Pass as `cursor` for the next page. Absent on the last.
    Patch:
      type: object
      description: A JSON merge patch (RFC 7396) of the settings that the `PUT` takes, up to 256 KiB. A field that is left out
        stays as it is, `null` brings back its default, an object is merged and an array is replaced.
      additionalProperties: true
    Secret:
      type: object
      required: [secret]
      properties:
        secret: {type: string}
        previousUntil:
          type: string
          format: date-time
          description: Until then, calls are signed with the previous secret too.
    Rotation:
      type: object
      additionalProperties: false
      properties:
        secret:
          type: string
          description: 'The new secret: `whsec_` and 24 to 64 bytes in base64. Generated if omitted.'
    ProducerSettings:
      type: object
      description: The other fields of `Producer` are ignored.
      properties:
        defaulted:
          type: array
          nullable: true
          description: The settings named here go on following the gateway's defaults, unless they are given another value.
          items: {type: string}
        checkUrl:
          type: string
          description: The http or https URL that is asked about an undecided half. Looked up at each check.
          maxLength: 2048
        secret:
          type: string
          description: 'Signs check calls: `whsec_` and 24 to 64 bytes in base64. Generated once if omitted, and kept by later
            PUTs.'
        checkHeaders: {$ref: '#/components/schemas/CallHeaders'}
        checkAfter:
          type: string
          description: Age of a half at its first check. Default `--check-after`.
          pattern: ^([0-9]*\.?[0-9]+(ns|us|µs|ms|s|m|h|d))+$
          x-go-type-skip-optional-pointer: false
        checkInterval:
          type: string
          description: Longest gap between checks. Default `--check-interval`.
          pattern: ^([0-9]*\.?[0-9]+(ns|us|µs|ms|s|m|h|d))+$
          x-go-type-skip-optional-pointer: false
        checkMax:
          type: integer
          description: Check calls before a transaction is exhausted. Default `--check-max`.
          minimum: 1
          maximum: 1000000
          x-go-type-skip-optional-pointer: false
        checkTimeout:
          type: string
          description: Time allowed for one call. Default `--check-timeout`.
          pattern: ^([0-9]*\.?[0-9]+(ns|us|µs|ms|s|m|h|d))+$
          x-go-type-skip-optional-pointer: false
        checkConcurrency:
          type: integer
          description: Most calls at once. Default 16.
          minimum: 1
          maximum: 1024
          x-go-type-skip-optional-pointer: false
        onExhausted: {$ref: '#/components/schemas/OnExhausted'}
      example:
        checkUrl: http://127.0.0.1:9000/check
    Producer:
      type: object
      required: [name, checkAfter, checkInterval, checkMax, checkTimeout, checkConcurrency, onExhausted, defaulted, pending,
        parked, failing, recentChecks]
      properties:
        name: {type: string}
        checkUrl:
          type: string
          description: The http or https URL that is asked about an undecided half. Looked up at each check.
          maxLength: 2048
        secret:
          type: string
          description: Signs check calls. Only the answer to a PUT or a PATCH has it.
        checkHeaders: {$ref: '#/components/schemas/CallHeaders'}
        checkAfter:
          type: string
          description: Age of a half at its first check. Default `--check-after`.
          pattern: ^([0-9]*\.?[0-9]+(ns|us|µs|ms|s|m|h|d))+$
        checkInterval:
          type: string
          description: Longest gap between checks. Default `--check-interval`.
          pattern: ^([0-9]*\.?[0-9]+(ns|us|µs|ms|s|m|h|d))+$
        checkMax:
          type: integer
          description: Check calls before a transaction is exhausted. Default `--check-max`.
          minimum: 1
          maximum: 1000000
        checkTimeout:
          type: string
          description: Time allowed for one call. Default `--check-timeout`.
          pattern: ^([0-9]*\.?[0-9]+(ns|us|µs|ms|s|m|h|d))+$
        checkConcurrency:
          type: integer
          description: Most calls at once. Default 16.
          minimum: 1
          maximum: 1024
        onExhausted: {$ref: '#/components/schemas/OnExhausted'}
        defaulted:
          type: array
          description: The settings above that follow the gateway's defaults.
          items: {type: string}
        pending: {type: integer}
        parked: {type: integer}
        failing:
          type: boolean
          description: The latest call to the check URL brought no answer, or its fence cannot work.
        fence: {$ref: '#/components/schemas/Fence'}
        recentChecks:
          type: array
          description: The latest 10 calls to the present URL since the gateway started, newest first.
          items: {$ref: '#/components/schemas/CheckResult'}
      example:
        name: orders
        checkUrl: http://127.0.0.1:9000/check
        checkAfter: 6s
        checkInterval: 1m
        checkMax: 15
        checkTimeout: 6s
        checkConcurrency: 16
        onExhausted: park
        defaulted: [checkAfter, checkConcurrency, checkInterval, checkMax, checkTimeout, onExhausted]
        pending: 2
        parked: 0
        failing: false
        recentChecks: []
    CheckResult:
      type: object
      required: [txId, at]
      properties:
        txId: {type: string}
        at: {type: string, format: date-time}
        test:
          type: boolean
          description: The call was a test, so no transaction has this id.
        status: {type: integer}
        error: {type: string}
        decision: {$ref: '#/components/schemas/Decision'}
    Fence:
      type: object
      description: How a producer's fence is doing. Its halves are decided from the table, and the check URL is not called.
      required: [database, carried, refused]
      properties:
        database:
          type: string
          description: Its URL, without the login and the query.
        remote:
          type: boolean
          description: '`gateway fence` runs it, and not the gateway.'
        error:
          type: string
          description: Why it cannot work.
        carried:
          type: integer
          description: Rows whose halves wait to be published, counted up to 10,000.
        refused:
          type: integer
          description: Rows that cannot be published, or wait behind such a row.
        refusals:
          type: array
          description: The first 20 of those.
          items: {$ref: '#/components/schemas/FenceRefusal'}
        reconciliation: {$ref: '#/components/schemas/Reconciliation'}
      x-go-type-skip-optional-pointer: false
    FenceRefusal:
      type: object
      required: [txId, reason]
      properties:
        txId: {type: string}
        reason: {type: string}
    Reconciliation:
      type: object
      description: What differs since a restore or a rewind. It is shown until nothing does, or it is dismissed.
      required: [compared, differing, differences]
      properties:
        compared: {type: integer}
        differing: {type: integer}
        differences:
          type: array
          description: The first 20.
          items: {$ref: '#/components/schemas/Difference'}
        finishedAt:
          type: string
          description: Absent while it runs.
          format: date-time
      x-go-type-skip-optional-pointer: false
    DifferenceKind:
      type: string
      description: |
        - `lost`: committed in the database, and unknown to the gateway.
        - `past_retention`: the same, but so old that the gateway would have forgotten it. It is no fault.
        - `resent`: it was lost, and has now been published.
        - `missing`: committed at the gateway, with no row in the database.
        - `opposite`: committed in one, and rolled back in the other.
      enum: [lost, past_retention, resent, missing, opposite]
    Difference:
      type: object
      required: [kind, txId, at]
      properties:
        kind: {$ref: '#/components/schemas/DifferenceKind'}
        txId: {type: string}
        at: {type: string, format: date-time}
        key: {type: string}
        hasHalf:
          type: boolean
          description: Its row has a `half`, so it can be resent.
    ReconcileRequest:
      type: object
      additionalProperties: false
      properties:
        cursor: {type: string}
        resend:
          type: boolean
          description: Publish the lost transactions whose rows have a `half`.
    ReconcilePage:
      type: object
      required: [compared, items]
      properties:
        compared: {type: integer}
        items:
          type: array
          items: {$ref: '#/components/schemas/Difference'}
        nextCursor:
          type: string
          description: Pass as `cursor` for the next page. Absent on the last.
    FenceWork:
      type: object
      required: [checks]
      properties:
        checks:
          type: array
          description: Any that is not answered within 10 s is handed out again.
          items: {$ref: '#/components/schemas/FenceCheck'}
        catchUp:
          type: string
          description: New halves with ordering keys wait. Relay what the table carries now, and report this as `caughtUp`.
        reconcile:
          type: string
          description: An epoch that has not been reconciled. Nothing may be purged until it has.
    FenceCheck:
      type: object
      required: [txId, ageMs]
      properties:
        txId: {type: string}
        ageMs: {type: integer, format: int64}
    FenceAnswer:
      type: object
      required: [txId, decision]
      additionalProperties: false
      properties:
        txId: {type: string}
        decision: {$ref: '#/components/schemas/Decision'}
        never:
          type: string
          description: Why the table will never be able to decide it. The half is parked.
    FenceReport:
      type: object
      additionalProperties: false
      properties:
        answers:
          type: array
          items: {$ref: '#/components/schemas/FenceAnswer'}
        caughtUp: {type: string}
        behind:
          type: string
          description: With `caughtUp`, why the relay could not after all.
        held:
          type: array
          description: With `caughtUp`, each `topic/orderingKey` that waits behind a refused row, or `*` for all.
          items: {type: string}
        reconciled:
          type: string
          description: An epoch in which nothing differs.
        status: {$ref: '#/components/schemas/Fence'}
    FenceRow:
      type: object
      required: [txId, half]
      additionalProperties: false
      properties:
        txId: {type: string}
        half:
          description: A `Half`, which is published under the row's `txId`.
          x-go-type: json.RawMessage
    FenceRows:
      type: object
      required: [rows]
      additionalProperties: false
      properties:
        producer:
          type: string
          description: If given, every half is this producer's.
        rows:
          type: array
          items: {$ref: '#/components/schemas/FenceRow'}
          minItems: 1
          maxItems: 1000
    FenceLookup:
      type: object
      required: [txIds]
      additionalProperties: false
      properties:
        txIds:
          type: array
          items: {type: string}
          maxItems: 1000
    FenceFound:
      type: object
      required: [transactions, remembersMs]
      properties:
        transactions:
          type: array
          items: {$ref: '#/components/schemas/Transaction'}
        remembersMs:
          type: integer
          description: An unknown transaction that is younger than this was not removed by retention.
          format: int64
    ProducerList:
      type: object
      required: [items]
      properties:
        items:
          type: array
          items: {$ref: '#/components/schemas/Producer'}
        nextCursor:
          type: string
          description: Pass as `cursor` for the next page. Absent on the last.
    Rechecked:
      type: object
      required: [rechecked]
      properties:
        rechecked:
          type: integer
          description: How many transactions will be asked about.
        warning:
          type: string
          description: '`no_check_url`, if there is nowhere to ask.'
      example:
        rechecked: 3
    CheckRequest:
      type: object
      required: [txId, producer, attempt, createdAt, messages]
      properties:
        txId: {type: string}
        producer: {type: string}
        attempt: {type: integer}
        createdAt: {type: string, format: date-time}
        messages:
          type: array
          items: {$ref: '#/components/schemas/CheckMessage'}
      example:
        txId: 01KDXR5Z8Q3M7V2B9C4N6T1HGA
        producer: orders
        attempt: 1
        createdAt: '2027-01-02T09:30:00.123Z'
        messages:
          - id: 01KDXR5Z8Q3M7V2B9C4N6T1HGA:0
            txId: 01KDXR5Z8Q3M7V2B9C4N6T1HGA
            topic: orders
            key: order-8812
            body:
              sku: A1
              qty: 2
    CheckMessage:
      type: object
      required: [id, txId, topic]
      properties:
        id: {type: string}
        txId: {type: string}
        topic: {type: string}
        key: {type: string}
        orderingKey: {type: string}
        tag: {type: string}
        headers: {$ref: '#/components/schemas/Headers'}
        body:
          description: The JSON body, as it was sent.
          x-go-type: json.RawMessage
          x-omitempty: false
          x-omitzero: true
        bodyBase64: {type: string, format: byte, x-omitempty: false, x-omitzero: true}
    CheckAnswer:
      type: object
      description: Other fields are ignored. The bare word will do too.
      required: [decision]
      properties:
        decision: {$ref: '#/components/schemas/Decision'}
        reason: {type: string}
        txId:
          type: string
          description: If given, it must be the one asked about.
      example:
        decision: commit
    Delivery:
      type: object
      required: [id, txId, topic, offset, committedAt]
      properties:
        id:
          type: string
          description: '`<txId>:<index>`. It never changes: deduplicate on it.'
        txId: {type: string}
        topic: {type: string}
        offset: {type: integer, format: int64}
        key: {type: string}
        orderingKey: {type: string}
        tag: {type: string}
        headers: {$ref: '#/components/schemas/Headers'}
        body:
          description: The JSON body, as it was sent.
          x-go-type: json.RawMessage
          x-omitempty: false
          x-omitzero: true
        bodyBase64: {type: string, format: byte, x-omitempty: false, x-omitzero: true}
        committedAt: {type: string, format: date-time}
        attempt:
          type: integer
          description: For groups only.
        receipt:
          type: string
          description: 'For groups only: what ack, nack and extend take.'
      example:
        id: 01KDXR5Z8Q3M7V2B9C4N6T1HGA:0
        txId: 01KDXR5Z8Q3M7V2B9C4N6T1HGA
        topic: orders
        offset: 17
        key: order-8812
        body:
          sku: A1
          qty: 2
        committedAt: '2027-01-02T09:30:00.123Z'
        attempt: 1
        receipt: m1Xq0c9T3kEAAAAAAAAAEQAAAAF4n2Jd
    DeliveryList:
      type: object
      required: [items]
      properties:
        items:
          type: array
          items: {$ref: '#/components/schemas/Delivery'}
        unjudged:
          type: array
          description: The messages on this page that `filter` could not judge.
          items: {$ref: '#/components/schemas/Unjudged'}
        nextCursor:
          type: string
          description: Pass as `cursor` for the next page. Absent on the last.
    Unjudged:
      type: object
      required: [offset, reason]
      properties:
        offset: {type: integer, format: int64}
        reason: {type: string}
    TopicSettings:
      type: object
      description: The other fields of `Topic` are ignored.
      properties:
        retention:
          type: string
          description: How long messages that no group owes are kept. Default `--retention`, or for ever on a topic with no group.
          pattern: ^([0-9]*\.?[0-9]+(ns|us|µs|ms|s|m|h|d))+$
          x-go-type-skip-optional-pointer: false
        maxBytes:
          description: Past this size the oldest messages that no group owes are removed. A number of bytes, or a string with a
            unit, such as `500MB` or `2 GiB`.
          x-go-type: int64
          x-go-type-skip-optional-pointer: false
      example:
        retention: 24h
    Topic:
      type: object
      required: [name, epoch, first, next, messages, bytes, groups, lag, unclaimed]
      properties:
        name: {type: string}
        retention:
          type: string
          description: How long messages that no group owes are kept. Default `--retention`, or for ever on a topic with no group.
          pattern: ^([0-9]*\.?[0-9]+(ns|us|µs|ms|s|m|h|d))+$
          x-go-type-skip-optional-pointer: false
        maxBytes:
          type: integer
          description: Past this size the oldest messages that no group owes are removed.
          format: int64
          minimum: 1
          x-go-type-skip-optional-pointer: false
        epoch:
          type: string
          description: Names this history of the log. A restore changes it, as does deleting the topic.
        first:
          type: integer
          description: The oldest offset in the log.
          format: int64
        next:
          type: integer
          description: The offset of the next message.
          format: int64
        messages: {type: integer, format: int64}
        bytes: {type: integer, format: int64}
        groups: {type: integer}
        lag:
          type: integer
          description: The largest lag among its groups.
          format: int64
        unclaimed:
          type: integer
          description: Messages that joined while it had no group, and that no group has settled. Only the topic's own
            `retention` or `maxBytes` removes them; until then they keep all later messages too.
          format: int64
        wouldRemove: {$ref: '#/components/schemas/Removal'}
      example:
        name: orders
        epoch: 01KDXR5Z8Q-1
        first: 1
        next: 18
        messages: 17
        bytes: 2210
        groups: 1
        lag: 0
        unclaimed: 0
    Removal:
      type: object
      description: What the settings of a dry run would remove now.
      required: [messages, bytes]
      x-go-type-skip-optional-pointer: false
      properties:
        messages: {type: integer, format: int64}
        bytes: {type: integer, format: int64}
    TopicList:
      type: object
      required: [items]
      properties:
        items:
          type: array
          items: {$ref: '#/components/schemas/Topic'}
        nextCursor:
          type: string
          description: Pass as `cursor` for the next page. Absent on the last.
    GroupSettings:
      type: object
      description: The other fields of `Group` are ignored.
      properties:
        from:
          type: string
          description: 'Where the group starts, at creation only: `earliest`, `latest`, an inclusive offset, or an RFC 3339
            time. Default `earliest`.'
          x-go-type-skip-optional-pointer: false
        tags:
          type: array
          description: The tags that it takes, of up to 128 bytes each. Empty or `*` means all, and `a || b` is two tags.
          items: {type: string, minLength: 1}
          maxItems: 128
        filter:
          type: string
          description: A CEL expression of up to 4 KiB over `body`, `headers`, `key` and `tag`, such as `body.amount > 100`.
            The group passes over what it does not match. A message that it cannot judge becomes a dead letter.
        ackTimeout:
          type: string
          description: The lease. Default `60s`.
          pattern: ^([0-9]*\.?[0-9]+(ns|us|µs|ms|s|m|h|d))+$
          x-go-type-skip-optional-pointer: false
        retryDelays:
          type: array
          nullable: true
          description: The wait after each failed attempt; the last repeats. Default 1s 5s 10s 30s 1m 2m 5m 10m 30m 1h 2h.
          items: {type: string, pattern: '^([0-9]*\.?[0-9]+(ns|us|µs|ms|s|m|h|d))+$'}
          minItems: 1
          maxItems: 128
        maxAttempts:
          type: integer
          description: Attempts before a message is a dead letter. Default 17.
          minimum: 1
          maximum: 1000000
          x-go-type-skip-optional-pointer: false
        paused:
          type: boolean
          description: A paused group is offered nothing, and still takes acks.
        push: {$ref: '#/components/schemas/PushSettings'}
      example:
        ackTimeout: 30s
        maxAttempts: 5
    Group:
      type: object
      required: [topic, name, from, tags, ackTimeout, retryDelays, maxAttempts, paused, next, lag, inFlight, retrying, dead,
        blocked, members, pinnedBytes, startedAt]
      properties:
        topic: {type: string}
        name: {type: string}
        from:
          type: string
          description: 'Where the group starts, at creation only: `earliest`, `latest`, an inclusive offset, or an RFC 3339
            time. Default `earliest`.'
        tags:
          type: array
          description: The tags that it takes. Empty means all.
          items: {type: string, minLength: 1, maxLength: 128}
          maxItems: 128
        filter:
          type: string
          description: The expression that its messages match. Absent if it has none.
        ackTimeout:
          type: string
          description: The lease. Default `60s`.
          pattern: ^([0-9]*\.?[0-9]+(ns|us|µs|ms|s|m|h|d))+$
        retryDelays:
          type: array
          description: The wait after each failed attempt; the last repeats. Default 1s 5s 10s 30s 1m 2m 5m 10m 30m 1h 2h.
          items: {type: string, pattern: '^([0-9]*\.?[0-9]+(ns|us|µs|ms|s|m|h|d))+$'}
          minItems: 1
          maxItems: 128
        maxAttempts:
          type: integer
          description: Attempts before a message is a dead letter. Default 17.
          minimum: 1
          maximum: 1000000
        paused:
          type: boolean
          description: A paused group is offered nothing, and still takes acks.
        push: {$ref: '#/components/schemas/PushSettings'}
        pushStatus: {$ref: '#/components/schemas/PushStatus'}
        startedAt:
          type: integer
          description: The offset at which it began. That is later than `from` if retention had trimmed the log. A seek leaves it.
          format: int64
        next:
          type: integer
          description: The first offset that the group has not read.
          format: int64
        lag:
          type: integer
          description: Unsettled and unread messages. Unread ones count whatever its tags and filter.
          format: int64
        inFlight: {type: integer}
        retrying: {type: integer}
        dead: {type: integer, format: int64}
        oldestUnackedAt:
          type: string
          description: When the oldest message that it owes joined the log.
          format: date-time
        blocked:
          type: boolean
          description: It has 100,000 messages in flight or retrying, or 10,000,000 unsettled, and reads no further until some settle.
        members:
          type: integer
          description: Open sockets and waiting pulls.
        pinnedBytes:
          type: integer
          description: The part of the log that retention must keep for this group.
          format: int64
      example:
        topic: orders
        name: inventory
        from: earliest
        tags: []
        ackTimeout: 1m
        retryDelays:
          - 1s
          - 5s
        maxAttempts: 17
        paused: false
        startedAt: 1
        next: 18
        lag: 1
        inFlight: 1
        retrying: 0
        dead: 0
        blocked: false
        members: 1
        pinnedBytes: 130
    PushSettings:
      type: object
      description: Makes the gateway the group's only consumer, which posts each message to a URL. Only admins and viewers see it.
      required: [url]
      additionalProperties: false
      properties:
        url:
          type: string
          description: An http or https URL. A viewer does not see its query.
          maxLength: 2048
        secret:
          type: string
          description: 'Signs the calls: `whsec_` and 24 to 64 bytes in base64. Generated once if omitted, and kept by later
            PUTs. Only the answer to a PUT has it.'
        headers: {$ref: '#/components/schemas/CallHeaders'}
        concurrency:
          type: integer
          description: Most calls at once. Default 16.
          minimum: 1
          maximum: 1024
          x-go-type-skip-optional-pointer: false
        timeout:
          type: string
          description: Time allowed for one call, in place of `ackTimeout`. Default `15s`, and at most `15m`.
          pattern: ^([0-9]*\.?[0-9]+(ns|us|µs|ms|s|m|h|d))+$
          x-go-type-skip-optional-pointer: false
      x-go-type-skip-optional-pointer: false
    CallHeaders:
      type: object
      description: HTTP headers for each call, up to 32 and 16 KiB. Every value is shown as `(hidden)`, which keeps it if sent back.
      maxProperties: 32
      additionalProperties: {type: string}
      x-go-type: map[string]string
    PushStatus:
      type: object
      required: [down, recentCalls]
      properties:
        down:
          type: boolean
          description: The endpoint is unavailable, so the gateway tries one message at a time and spends no attempts.
        downSince: {type: string, format: date-time}
        nextTryAt: {type: string, format: date-time}
        recentCalls:
          type: array
          description: The latest 10 calls to this URL since the gateway started, newest first.
          items: {$ref: '#/components/schemas/PushCall'}
      x-go-type-skip-optional-pointer: false
    PushResult:
      type: string
      enum: [acked, nacked, unavailable]
    PushCall:
      type: object
      required: [offset, attempt, at, result, durationMs]
      properties:
        id:
          type: string
          description: The message's, unless it could not be read.
        offset: {type: integer, format: int64}
        attempt: {type: integer}
        at: {type: string, format: date-time}
        result: {$ref: '#/components/schemas/PushResult'}
        status: {type: integer}
        error: {type: string}
        durationMs: {type: integer, format: int64}
    Trouble:
      type: string
      description: |
        What is wrong with a group:

        - `dead`: it has dead letters. The worst has the most.
        - `down`: it owes messages, and its push URL is down. The worst has the most `lag`.
        - `lagging`: it is `blocked`, or has owed a message for over a minute, even if it is paused. The worst has the most `lag`.
      enum: [dead, down, lagging]
    GroupList:
      type: object
      required: [items]
      properties:
        items:
          type: array
          items: {$ref: '#/components/schemas/Group'}
        nextCursor:
          type: string
          description: Pass as `cursor` for the next page. Absent on the last.
        total:
          type: integer
          description: Only with `trouble`. How many groups have that trouble, including those beyond `limit`.
          x-go-type-skip-optional-pointer: false
    Pull:
      type: object
      additionalProperties: false
      properties:
        max:
          type: integer
          description: Most messages to return. Default 32. An answer also stops at about 4 MiB.
          minimum: 1
          maximum: 10000
          x-go-type-skip-optional-pointer: false
        wait:
          type: string
          description: 'How long to wait for the first message: `0s` to `5m`. Default `20s`.'
          pattern: ^([0-9]*\.?[0-9]+(ns|us|µs|ms|s|m|h|d))+$
          x-go-type-skip-optional-pointer: false
      example:
        max: 32
        wait: 20s
    Pulled:
      type: object
      required: [messages, ackTimeout]
      properties:
        ackTimeout:
          type: string
          description: The lease that these messages were given. An extend renews it for at least as long.
        messages:
          type: array
          items: {$ref: '#/components/schemas/Delivery'}
    Receipts:
      type: object
      required: [receipts]
      additionalProperties: false
      properties:
        receipts:
          type: array
          description: The `receipt` of each message.
          items: {type: string}
          minItems: 1
          maxItems: 10000
      example:
        receipts:
          - m1Xq0c9T3kEAAAAAAAAAEQAAAAF4n2Jd
    Nack:
      type: object
      required: [receipts]
      additionalProperties: false
      properties:
        receipts:
          type: array
          description: The `receipt` of each message.
          items: {type: string}
          minItems: 1
          maxItems: 10000
        delay:
          type: string
          description: The wait before the next attempt, in place of the group's `retryDelays`. `0s` means at once.
          pattern: ^([0-9]*\.?[0-9]+(ns|us|µs|ms|s|m|h|d))+$
          x-go-type-skip-optional-pointer: false
        reason:
          type: string
          description: Shown with the retry or dead letter. Cut to its first 1 KiB.
        dead:
          type: boolean
          description: Make it a dead letter now.
        snooze:
          type: boolean
          description: Spend no attempt. It needs `delay`.
      example:
        receipts:
          - m1Xq0c9T3kEAAAAAAAAAEQAAAAF4n2Jd
        reason: stock service is down
    Seek:
      type: object
      required: [from]
      additionalProperties: false
      properties:
        from:
          type: string
          description: '`earliest`, `latest`, an inclusive offset, or an RFC 3339 time that has come.'
      example:
        from: earliest
    DeadLetter:
      type: object
      required: [id, txId, topic, offset, committedAt, attempts, reason, deadAt]
      properties:
        id: {type: string}
        txId: {type: string}
        topic: {type: string}
        offset: {type: integer, format: int64}
        key: {type: string}
        orderingKey: {type: string}
        tag: {type: string}
        headers: {$ref: '#/components/schemas/Headers'}
        body:
          description: The JSON body, as it was sent.
          x-go-type: json.RawMessage
          x-omitempty: false
          x-omitzero: true
        bodyBase64: {type: string, format: byte, x-omitempty: false, x-omitzero: true}
        committedAt: {type: string, format: date-time}
        attempts: {type: integer}
        reason:
          type: string
          description: Why the last attempt failed, or why the group's filter could not judge it.
        deadAt: {type: string, format: date-time}
    DeadLetterList:
      type: object
      required: [items]
      properties:
        items:
          type: array
          items: {$ref: '#/components/schemas/DeadLetter'}
        nextCursor:
          type: string
          description: Pass as `cursor` for the next page. Absent on the last.
    Discard:
      type: object
      additionalProperties: false
      properties:
        ids:
          type: array
          nullable: true
          description: Message ids. Omit for all.
          items: {type: string}
          minItems: 1
          maxItems: 1000
        deadBefore:
          type: string
          description: Only those that became dead letters before this RFC 3339 time. Default now.
          x-go-type-skip-optional-pointer: false
      example: {}
    Discarded:
      type: object
      required: [discarded, remaining, deadBefore]
      properties:
        discarded: {type: integer}
        remaining:
          type: integer
          description: Dead letters that the group holds now.
          format: int64
        deadBefore:
          type: string
          description: The bound that applied. Send a dry run's back, to take no letter that it did not count.
          format: date-time
    Redrive:
      type: object
      additionalProperties: false
      properties:
        ids:
          type: array
          nullable: true
          description: Message ids. Omit for all.
          items: {type: string}
          minItems: 1
          maxItems: 1000
      example: {}
    Redriven:
      type: object
      required: [redriven, remaining]
      properties:
        redriven: {type: integer}
        remaining:
          type: integer
          description: Dead letters left. A redrive stops when the group holds 100,000 messages; call again once it has caught up.
          format: int64
      example:
        redriven: 2
        remaining: 0
    Stats:
      type: object
      description: Counters run from `startedAt`.
      required: [version, startedAt, halves, commits, rollbacks, checks, deliveries, acks, pending, parked, conflicts, held, delayed]
      properties:
        version: {type: string}
        startedAt: {type: string, format: date-time}
        halves: {type: integer, format: int64}
        commits: {type: integer, format: int64}
        rollbacks: {type: integer, format: int64}
        checks: {type: integer, format: int64}
        deliveries: {type: integer, format: int64}
        acks: {type: integer, format: int64}
        filteredOut:
          type: integer
          description: Messages that a group with a filter passed over. Absent if none.
          format: int64
        unjudged:
          type: integer
          description: Messages that a group's filter could not judge. Absent if none.
          format: int64
        pending: {type: integer}
        parked: {type: integer}
        conflicts: {type: integer}
        oldestUndecidedAt: {type: string, format: date-time}
        held:
          type: integer
          description: Committed messages that wait for an earlier half of their ordering key.
        oldestHoldingAt:
          type: string
          description: When the oldest half that holds any back was accepted.
          format: date-time
        delayed:
          type: integer
          description: Committed messages that wait for their time.
        fences:
          type: object
          description: By producer. Absent if none has one.
          additionalProperties: {$ref: '#/components/schemas/Fence'}
        full:
          type: boolean
          description: The namespace has reached its `maxBytes`, so new messages get 507.
        disk: {$ref: '#/components/schemas/Disk'}
    Disk:
      type: object
      required: [usedBytes, freeBytes, minFreeBytes, low]
      properties:
        usedBytes: {type: integer, format: int64}
        freeBytes: {type: integer, format: int64}
        minFreeBytes: {type: integer, format: int64}
        low:
          type: boolean
          description: New messages get 507.
      x-go-type-skip-optional-pointer: false
    Namespace:
      type: object
      required: [name, tokenId, token]
      properties:
        name: {type: string}
        tokenId: {type: string}
        token:
          type: string
          description: An admin token that works in this namespace alone.
    NamespaceSettings:
      type: object
      additionalProperties: false
      properties:
        maxBytes:
          description: Once its messages take this much, new ones get 507. A number of bytes, or a string with a unit, such as `500MB`.
          x-go-type: int64
          x-go-type-skip-optional-pointer: false
      example:
        maxBytes: 10GB
    NamespaceUsage:
      type: object
      required: [name, bytes]
      properties:
        name: {type: string}
        bytes:
          type: integer
          format: int64
          description: The size of the messages that it keeps, in any state.
        maxBytes:
          type: integer
          format: int64
          description: Absent if there is no limit.
    NamespaceList:
      type: object
      required: [items]
      properties:
        items:
          type: array
          items: {$ref: '#/components/schemas/ListedNamespace'}
    ListedNamespace:
      type: object
      required: [name]
      properties:
        name: {type: string}
        deleting:
          type: boolean
          description: It was deleted, and its data is still being removed.
    Cluster:
      type: object
      required: [nodes, namespaces]
      properties:
        nodes:
          type: array
          description: The gateways that hold a lease. Empty for a gateway on Badger.
          items: {$ref: '#/components/schemas/Node'}
        namespaces:
          type: array
          items: {$ref: '#/components/schemas/Ownership'}
      example:
        nodes:
          - {id: 01KDXR5Z8Q3M7V2B9C4N6T1HGA, url: 'http://gateway-1:8080', startedAt: '2027-01-02T09:30:00.123Z', self: true}
        namespaces:
          - {name: default, owner: 01KDXR5Z8Q3M7V2B9C4N6T1HGA, term: 1798882200123456}
    Node:
      type: object
      required: [id, url, startedAt, self]
      properties:
        id:
          type: string
          description: New at each start.
        url: {type: string}
        startedAt: {type: string, format: date-time}
        self:
          type: boolean
          description: It is the gateway that answered.
    Ownership:
      type: object
      required: [name]
      properties:
        name: {type: string}
        owner:
          type: string
          description: A node's id. Absent while the namespace has no owner, and on Badger.
        term:
          type: integer
          format: int64
          description: Grows each time the namespace is taken or reloaded.
        rewoundAt:
          type: string
          format: date-time
          description: When the database was last found to have lost acknowledged writes of this namespace.
    Health:
      type: object
      required: [status]
      properties:
        status: {type: string}
      example:
        status: ok
    Grant:
      type: object
      description: Everything is denied unless granted.
      required: [name]
      additionalProperties: false
      properties:
        name:
          type: string
          description: What the token is for.
          minLength: 1
          maxLength: 128
        producer:
          type: string
          description: The producer that it sends as, and whose transactions it sees and decides. Needed with `publish`.
          pattern: ^([A-Za-z0-9][A-Za-z0-9._-]{0,127})?$
        publish:
          type: array
          description: Topics that it may send to; `*` matches any run of characters.
          items: {type: string}
          maxItems: 128
        consume:
          type: array
          description: '`topic` (tails) or `topic/group`, with `*`.'
          items: {type: string}
          maxItems: 128
        viewer:
          type: boolean
          description: May read everything but secrets and backups, and change nothing.
        admin:
          type: boolean
          description: May do everything.
        requestId:
          type: string
          description: Makes the request safe to repeat. A token that was created with the same one is revoked, and replaced.
          pattern: ^([A-Za-z0-9_-][A-Za-z0-9._-]{0,127})?$
      example:
        name: order service
        producer: orders
        publish:
          - orders*
    Token:
      type: object
      required: [id, name, createdAt]
      properties:
        id: {type: string}
        name:
          type: string
          description: What the token is for.
          minLength: 1
          maxLength: 128
        producer:
          type: string
          description: The producer that it sends as, and whose transactions it sees and decides. Needed with `publish`.
          pattern: ^[A-Za-z0-9][A-Za-z0-9._-]{0,127}$
        publish:
          type: array
          description: Topics that it may send to; `*` matches any run of characters.
          items: {type: string}
          maxItems: 128
        consume:
          type: array
          description: '`topic` (tails) or `topic/group`, with `*`.'
          items: {type: string}
          maxItems: 128
        viewer:
          type: boolean
          description: May read everything but secrets and backups, and change nothing.
        admin:
          type: boolean
          description: May do everything.
        createdAt: {type: string, format: date-time}
        token:
          type: string
          description: The secret. Only the answer to `POST /tokens` has it.
    Caller:
      type: object
      description: The rights are those of a `Grant`. With no login, a caller without a token is `root`.
      required: [name, namespace]
      properties:
        id:
          type: string
          description: The token's id. The root admin token has none.
        name: {type: string}
        namespace: {type: string}
        producer: {type: string}
        publish:
          type: array
          items: {type: string}
        consume:
          type: array
          items: {type: string}
        viewer: {type: boolean}
        admin: {type: boolean}
        root:
          type: boolean
          description: It is the root admin token, which also manages namespaces.
    TokenList:
      type: object
      required: [items]
      properties:
        items:
          type: array
          items: {$ref: '#/components/schemas/Token'}
        nextCursor:
          type: string
          description: Pass as `cursor` for the next page. Absent on the last.
    TicketRequest:
      type: object
      description: Has exactly one of `key`, `group` and `wholeTopic`.
      required: [topic]
      additionalProperties: false
      properties:
        topic: {type: string, pattern: '^[A-Za-z0-9][A-Za-z0-9._-]{0,127}$'}
        group:
          type: string
          description: Omit for a tail.
          pattern: ^[A-Za-z0-9][A-Za-z0-9._-]{0,127}$
          x-go-type-skip-optional-pointer: false
        key:
          type: string
          description: Narrows a tail to this business key.
          minLength: 1
          maxLength: 1024
          x-go-type-skip-optional-pointer: false
        wholeTopic:
          type: boolean
          description: Allows a tail of every message in the topic, whatever its key.
        ttl:
          type: string
          description: How long the ticket can open a socket. Default `60s`.
          pattern: ^([0-9]*\.?[0-9]+(ns|us|µs|ms|s|m|h|d))+$
          x-go-type-skip-optional-pointer: false
      example:
        topic: orders
        key: order-8812
    Ticket:
      type: object
      required: [ticket, expiresAt]
      properties:
        ticket: {type: string}
        expiresAt: {type: string, format: date-time}
    Problem:
      type: object
      description: An RFC 9457 problem. Each response lists its codes.
      required: [title, status, code, detail]
      properties:
        title: {type: string}
        status: {type: integer}
        code:
          type: string
          description: 'Stable: branch on this.'
        detail:
          type: string
          description: The cause and the remedy.
        field:
          type: string
          description: The field or parameter at fault.
        state: {$ref: '#/components/schemas/State'}
        decidedBy: {$ref: '#/components/schemas/DecidedBy'}
      x-go-type-skip-optional-pointer: false
