# For development: the default token is public, so ports are published on 127.0.0.1 only.
# See docs/docker.md.
name: halfway

x-token: &token ${HALFWAY_ADMIN_TOKEN:-halfway-development-token}

x-gateway: &gateway
  build: {context: ., target: gateway}
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ['no-new-privileges:true']

x-login: &login
  HALFWAY_ADMIN_TOKEN: *token
  HALFWAY_TOKEN: *token # for `docker compose exec gateway gateway tx list`

x-shop: &shop
  build: examples/python
  restart: unless-stopped
  init: true
  environment:
    DATABASE_URL: postgres://shop:shop-development-password@database:5432/shop?sslmode=disable
    HALFWAY_URL: http://gateway:8080
    HALFWAY_TOKEN: *token
    HOST: 0.0.0.0
  depends_on:
    gateway: {condition: service_healthy}

x-postgres: &postgres
  image: postgres:17-alpine
  restart: unless-stopped
  healthcheck:
    # Over TCP, because the server that initialises the volume listens only on a socket file.
    test: [CMD-SHELL, 'pg_isready --host 127.0.0.1 --username "$$POSTGRES_USER"']
    interval: 2s
    start_period: 1m

x-node: &node
  <<: *gateway
  profiles: [cluster]
  depends_on:
    postgres: {condition: service_healthy}

x-node-environment: &node-environment
  <<: *login
  HALFWAY_POSTGRES: postgres://halfway:halfway-development-password@postgres:5432/halfway?sslmode=disable

services:
  gateway:
    <<: *gateway
    environment:
      <<: *login
      HALFWAY_FENCE: orders=postgres://shop:shop-development-password@database:5432/shop?sslmode=disable
    ports: ['127.0.0.1:${HALFWAY_PORT:-8080}:8080']
    volumes: ['data:/data']
    depends_on:
      database: {condition: service_healthy}

  # The order service's own database. The gateway adds one table to it.
  database:
    <<: *postgres
    environment:
      POSTGRES_USER: shop
      POSTGRES_PASSWORD: shop-development-password
    volumes: ['shop:/var/lib/postgresql/data', './examples/schema.sql:/docker-entrypoint-initdb.d/schema.sql:ro']

  producer:
    <<: *shop
    command: [python, producer.py]
    ports: ['127.0.0.1:9000:9000']

  consumer:
    <<: *shop
    command: [python, consumer.py]

  # The Go story, which runs once. It shares the gateway's network, so each reaches the other on loopback.
  orders:
    build: {context: ., target: orders}
    network_mode: service:gateway
    environment:
      HALFWAY_URL: http://127.0.0.1:8080
      HALFWAY_TOKEN: *token
    depends_on:
      gateway: {condition: service_healthy}

  postgres:
    <<: *postgres
    profiles: [cluster]
    environment:
      POSTGRES_USER: halfway
      POSTGRES_PASSWORD: halfway-development-password
    volumes: ['postgres:/var/lib/postgresql/data']

  node1:
    <<: *node
    environment: {<<: *node-environment, HALFWAY_ADVERTISE: 'http://node1:8080'}
    ports: ['127.0.0.1:8081:8080']

  node2:
    <<: *node
    environment: {<<: *node-environment, HALFWAY_ADVERTISE: 'http://node2:8080'}
    ports: ['127.0.0.1:8082:8080']

  node3:
    <<: *node
    environment: {<<: *node-environment, HALFWAY_ADVERTISE: 'http://node3:8080'}
    ports: ['127.0.0.1:8083:8080']

volumes:
  data:
  postgres:
  shop:
