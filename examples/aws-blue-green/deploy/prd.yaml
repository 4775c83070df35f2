cloud: { provider: aws, account: "123456789012", region: eu-west-1 }

strategy:
  type: blue-green
  bake_time: 10m # the old tasks stay this long, and a rollback is then immediate
  smoke:
    - uses: http
      with: { url: '{{url "site"}}/health', retry: 2, delay: 1s }

services:
  site:
    version: ${live} # versions come by --from or --set
    type: ecs
    cluster: platform
    targets:
      - { name: site, test_url: "http://site-test.example.com" }
      - { name: site-queue, ingress: false } # a worker: written at the switch
    env:
      LOG_LEVEL: info
