name: Test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 40
    strategy:
      fail-fast: false
      matrix:
        node: [20, 24]
    env:
      ACKLAST_SERVERS: containers
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: ${{ matrix.node }}
          cache: npm
      # The install test takes other versions of Node from conda-forge.
      - uses: mamba-org/setup-micromamba@v2
      - run: npm test

  clusters:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    env:
      ACKLAST_SERVERS: processes
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 24
          cache: npm
      - uses: mamba-org/setup-micromamba@v2
      - run: npm run test:clusters

  image:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    strategy:
      fail-fast: false
      matrix:
        profile: [kafka, amqp, nats, api]
    steps:
      - uses: actions/checkout@v4
      - run: docker compose --profile ${{ matrix.profile }} up --build --wait
      - if: failure()
        run: docker compose --profile ${{ matrix.profile }} logs
