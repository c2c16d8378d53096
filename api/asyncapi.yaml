asyncapi: 3.0.0
info:
  title: Halfway WebSocket frames
  version: 1.0.0
  license:
    name: MIT
  description: |
    The frames of `GET /ws`. Each is a text frame that holds one JSON object, told apart by its `type`.
    `openapi.yaml` describes the handshake and its query parameters.

    With `group` the socket is a member of that group, and settles what it gets. Without, it is a tail, and sends nothing.
    The gateway also sends pings, and drops a peer that answers none for two heartbeats.

    | Close code | Meaning |
    |---|---|
    | 1001 | The gateway is stopping or is full. Reconnect. |
    | 1011 | The gateway failed; its log has the cause. |
    | 4400 | The query is wrong. |
    | 4401 | The token or ticket is missing, unknown or revoked. |
    | 4403 | The token or ticket lacks the right. |
    | 4404 | The topic or the group was deleted. |
    | 4409 | The group is pushed to a URL. |

    An `error` frame that names the cause comes before each of these but a plain stop.
defaultContentType: application/json
servers:
  local:
    host: 127.0.0.1:8080
    protocol: ws
channels:
  socket:
    address: /ws
    bindings:
      ws:
        method: GET
    messages:
      ready: {$ref: '#/components/messages/ready'}
      messages: {$ref: '#/components/messages/messages'}
      heartbeat: {$ref: '#/components/messages/heartbeat'}
      gap: {$ref: '#/components/messages/gap'}
      unjudged: {$ref: '#/components/messages/unjudged'}
      error: {$ref: '#/components/messages/error'}
      done: {$ref: '#/components/messages/done'}
      ack: {$ref: '#/components/messages/ack'}
      nack: {$ref: '#/components/messages/nack'}
      extend: {$ref: '#/components/messages/extend'}
      drain: {$ref: '#/components/messages/drain'}
operations:
  deliver:
    action: send
    summary: What the gateway sends.
    channel: {$ref: '#/channels/socket'}
    messages:
      - {$ref: '#/channels/socket/messages/ready'}
      - {$ref: '#/channels/socket/messages/messages'}
      - {$ref: '#/channels/socket/messages/heartbeat'}
      - {$ref: '#/channels/socket/messages/gap'}
      - {$ref: '#/channels/socket/messages/unjudged'}
      - {$ref: '#/channels/socket/messages/error'}
      - {$ref: '#/channels/socket/messages/done'}
  settle:
    action: receive
    summary: What a member of a group sends, in frames of up to 1 MiB.
    channel: {$ref: '#/channels/socket'}
    messages:
      - {$ref: '#/channels/socket/messages/ack'}
      - {$ref: '#/channels/socket/messages/nack'}
      - {$ref: '#/channels/socket/messages/extend'}
      - {$ref: '#/channels/socket/messages/drain'}
components:
  messages:
    ready:
      summary: The first frame, unless the socket is refused.
      payload: {$ref: '#/components/schemas/ReadyFrame'}
      examples:
        - payload: {type: ready, topic: orders, group: inventory, epoch: 01KDXR5Z8Q-1, next: 17, ackTimeout: 1m}
    messages:
      summary: Committed messages. A member never holds more than its `window` unsettled.
      payload: {$ref: '#/components/schemas/MessagesFrame'}
      examples:
        - payload:
            type: messages
            messages:
              - id: 01KDXR5Z8Q3M7V2B9C4N6T1HGA:0
                txId: 01KDXR5Z8Q3M7V2B9C4N6T1HGA
                topic: orders
                offset: 17
                key: order-8812
                body: {sku: A1, qty: 2}
                committedAt: '2027-01-02T09:30:00.123Z'
                attempt: 1
                receipt: m1Xq0c9T3kEAAAAAAAAAEQAAAAF4n2Jd
    heartbeat:
      summary: Sent after `--heartbeat` (15 s) of silence, since a browser cannot see pings.
      payload: {$ref: '#/components/schemas/HeartbeatFrame'}
      examples:
        - payload: {type: heartbeat}
    gap:
      summary: A tail cannot go on from where it asked, or from where it was.
      payload: {$ref: '#/components/schemas/GapFrame'}
      examples:
        - payload: {type: gap, reason: retention, next: 1200}
    unjudged:
      summary: A tail's filter cannot judge a message. The tail goes on after it.
      payload: {$ref: '#/components/schemas/UnjudgedFrame'}
      examples:
        - payload: {type: unjudged, offset: 17, reason: 'the filter cannot judge this message: division by zero'}
    error:
      summary: A frame was refused and changed nothing, a message is unreadable, or the socket is about to close.
      payload: {$ref: '#/components/schemas/ErrorFrame'}
      examples:
        - payload: {type: error, code: bad_receipt, detail: 'receipts[0] is not a receipt of this group', ref: '41'}
    done:
      summary: The frame with this `ref` has taken effect, and is durable.
      payload: {$ref: '#/components/schemas/DoneFrame'}
      examples:
        - payload: {type: done, ref: '41'}
    ack:
      summary: The work is done. It counts even if late or repeated.
      payload: {$ref: '#/components/schemas/AckFrame'}
      examples:
        - payload: {type: ack, receipts: [m1Xq0c9T3kEAAAAAAAAAEQAAAAF4n2Jd], ref: '41'}
    nack:
      summary: The work failed, which spends an attempt. A stale receipt does nothing.
      payload: {$ref: '#/components/schemas/NackFrame'}
      examples:
        - payload: {type: nack, receipts: [m1Xq0c9T3kEAAAAAAAAAEQAAAAF4n2Jd], delay: 30s, reason: stock service is down}
    extend:
      summary: Each lease runs from now for the `ackTimeout` that it came with, or for the group's if that is longer. A stale receipt does nothing.
      payload: {$ref: '#/components/schemas/ExtendFrame'}
      examples:
        - payload: {type: extend, receipts: [m1Xq0c9T3kEAAAAAAAAAEQAAAAF4n2Jd]}
    drain:
      summary: Offer this member no more. No message follows its `done`, so a member that then settles and closes spends no attempt.
      payload: {$ref: '#/components/schemas/DrainFrame'}
      examples:
        - payload: {type: drain, ref: stop}
  schemas:
    Ref:
      type: string
      description: The consumer's label for a frame, up to 1 KiB. It comes back in `done` or `error`.
      maxLength: 1024
    ReadyFrame:
      type: object
      required: [type, topic, epoch, next]
      properties:
        type: {type: string, enum: [ready]}
        topic: {type: string}
        group:
          type: string
          description: Absent for a tail.
        epoch:
          type: string
          description: Names this history of the log. A tail sends it back when it resumes.
        next:
          type: integer
          description: Where a tail starts, or the oldest offset that the group owes.
          minimum: 1
        ackTimeout:
          type: string
          description: 'Groups only: the lease at this moment. Each messages frame states its own.'
    MessagesFrame:
      type: object
      required: [type, messages]
      properties:
        type: {type: string, enum: [messages]}
        ackTimeout:
          type: string
          description: 'Groups only: the lease that these messages were given. An extend renews it for at least as long.'
        messages:
          type: array
          minItems: 1
          items: {$ref: './openapi.yaml#/components/schemas/Delivery'}
    HeartbeatFrame:
      type: object
      required: [type]
      properties:
        type: {type: string, enum: [heartbeat]}
        next:
          type: integer
          description: Tails only. The tail has been sent every match before this offset, so resume from it.
          minimum: 1
    GapFrame:
      type: object
      required: [type, reason, next]
      properties:
        type: {type: string, enum: [gap]}
        reason:
          type: string
          description: '`retention`: those messages were removed. `epoch`: the offset belongs to another history of the log.'
          enum: [retention, epoch]
        next:
          type: integer
          description: The offset that the tail goes on from.
          minimum: 1
    UnjudgedFrame:
      type: object
      required: [type, offset, reason]
      properties:
        type: {type: string, enum: [unjudged]}
        offset: {type: integer, minimum: 1}
        reason: {type: string}
    ErrorFrame:
      type: object
      required: [type, code, detail]
      properties:
        type: {type: string, enum: [error]}
        code:
          type: string
          description: One of the codes of the HTTP interface.
        detail:
          type: string
          description: The cause and the remedy.
        ref: {$ref: '#/components/schemas/Ref'}
    DoneFrame:
      type: object
      required: [type, ref]
      properties:
        type: {type: string, enum: [done]}
        ref: {$ref: '#/components/schemas/Ref'}
    AckFrame:
      type: object
      required: [type, receipts]
      additionalProperties: false
      properties:
        type: {type: string, enum: [ack]}
        receipts: {$ref: '#/components/schemas/ReceiptList'}
        ref: {$ref: '#/components/schemas/Ref'}
    NackFrame:
      type: object
      required: [type, receipts]
      additionalProperties: false
      properties:
        type: {type: string, enum: [nack]}
        receipts: {$ref: '#/components/schemas/ReceiptList'}
        delay:
          type: string
          description: The wait before the next attempt, in place of the group's `retryDelays`. `0s` means at once.
        reason:
          type: string
          description: Shown with the retry or dead letter. Cut to its first 1 KiB.
        dead:
          type: boolean
          description: Make it a dead letter now.
        snooze:
          type: boolean
          description: Spend no attempt. It needs `delay`.
        ref: {$ref: '#/components/schemas/Ref'}
    ExtendFrame:
      type: object
      required: [type, receipts]
      additionalProperties: false
      properties:
        type: {type: string, enum: [extend]}
        receipts: {$ref: '#/components/schemas/ReceiptList'}
        ref: {$ref: '#/components/schemas/Ref'}
    DrainFrame:
      type: object
      required: [type]
      additionalProperties: false
      properties:
        type: {type: string, enum: [drain]}
        ref: {$ref: '#/components/schemas/Ref'}
    ReceiptList:
      type: array
      description: The `receipt` of each message. One malformed receipt refuses the whole frame.
      items: {type: string}
      minItems: 1
      maxItems: 10000
