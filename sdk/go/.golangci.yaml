version: "2"
linters:
  enable: [errorlint, misspell, revive, unconvert, usetesting]
formatters:
  enable: [gofmt]
