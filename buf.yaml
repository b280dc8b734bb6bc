version: v2
modules:
  - path: proto
    lint:
      use:
        - STANDARD
  # Not part of the API, so they have no version in their package.
  - path: cache
    lint: &internal
      use:
        - BASIC
      except:
        - PACKAGE_DIRECTORY_MATCH
  - path: client/cli
    lint: *internal
  - path: server/rpc
    lint: *internal
  - path: server/worker
    lint: *internal
