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
    environment: *login
    ports: ['127.0.0.1:${HALFWAY_PORT:-8080}:8080']
    volumes: ['data:/data']

  # It shares the gateway's network, so each reaches the other on loopback.
  orders:
    build: {context: ., target: orders}
    network_mode: service:gateway
    environment:
      HALFWAY_URL: http://127.0.0.1:8080
      HALFWAY_TOKEN: *token
    depends_on:
      gateway: {condition: service_healthy}

  postgres:
    image: postgres:17-alpine
    profiles: [cluster]
    restart: unless-stopped
    environment:
      POSTGRES_USER: halfway
      POSTGRES_PASSWORD: halfway-development-password
    volumes: ['postgres:/var/lib/postgresql/data']
    healthcheck:
      # Over TCP, because the server that initialises the volume listens only on a socket file.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, halfway]
      interval: 2s
      start_period: 1m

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
