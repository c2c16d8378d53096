FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
# The context has only Git's references, which name the commit. Git reads them once it sees a directory for objects.
RUN mkdir -p .git/objects && CGO_ENABLED=0 go build -trimpath -buildvcs=false -ldflags="-s -X main.linkedCommit=$(git rev-parse -q --verify HEAD)" -o /out/ ./cmd/gateway
RUN mkdir -p /empty

FROM build AS build-orders
RUN CGO_ENABLED=0 go build -trimpath -buildvcs=false -ldflags=-s -o /out/ ./examples/orders

FROM scratch AS base
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build --chown=65532:65532 /empty /tmp
USER 65532:65532
ENV PATH=/bin

FROM base AS orders
COPY --from=build-orders /out/orders /bin/
ENTRYPOINT ["orders"]

# The last stage is what a plain `docker build .` gives.
FROM base AS gateway
COPY --from=build /out/gateway /bin/
# A new named volume takes the owner of this directory.
COPY --from=build --chown=65532:65532 /empty /data
ENV HALFWAY_LISTEN=:8080 HALFWAY_DATA=/data HALFWAY_URL=http://127.0.0.1:8080
VOLUME /data
EXPOSE 8080
HEALTHCHECK --interval=5s --timeout=5s --start-period=2m CMD ["gateway", "health"]
ENTRYPOINT ["gateway"]
