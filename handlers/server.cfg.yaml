package: handlers
output: server.gen.go
generate:
  echo-server: true
additional-imports:
  - package: github.com/halfway/halfway/api
    alias: .
output-options:
  name-normalizer: ToCamelCaseWithInitialisms
  prefer-skip-optional-pointer: true
