cloud: { provider: azure, subscription: 22222222-2222-2222-2222-222222222222, resource_group: shop }

strategy:
  type: blue-green
  smoke:
    - uses: http
      with: { url: '{{url "site"}}/health', retry: 2, delay: 1s }

services:
  site:
    version: ${live} # versions come by --from or --set
    type: container-app
    targets:
      - { name: site }
      - { name: site-queue, ingress: false } # a worker: written at the switch
    env:
      LOG_LEVEL: info
