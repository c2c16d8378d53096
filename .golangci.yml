version: "2"

run:
  build-tags: [integration]

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - gocritic
    - intrange
    - misspell
    - nolintlint
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    depguard:
      rules:
        rules-know-no-transport-or-database:
          files: ["**/txn/*.go", "**/queue/*.go", "**/store/writer/*.go", "!$test"]
          deny:
            - pkg: net/http
            - pkg: database/sql
            - pkg: github.com/labstack
            - pkg: github.com/gorilla
            - pkg: github.com/dgraph-io
            - pkg: github.com/jackc
        clients-import-no-server:
          files: ["**/client/**/*.go", "**/client/*.go", "**/api/*.go", "!$test"]
          deny:
            - pkg: github.com/labstack
            - pkg: github.com/halfway/halfway/broker
            - pkg: github.com/halfway/halfway/handlers
            - pkg: github.com/halfway/halfway/queue
            - pkg: github.com/halfway/halfway/store
            - pkg: github.com/halfway/halfway/txn
            - pkg: github.com/halfway/halfway/ws
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofmt]
