# TF Serving for the export in serving/inpaint. See ../serving.md.
services:
  inpaint:
    image: tensorflow/serving:2.19.1
    restart: unless-stopped
    ports: # there is no authentication, so they listen on the loopback interface only
      - 127.0.0.1:8500:8500 # gRPC
      - 127.0.0.1:8501:8501 # REST and Prometheus metrics
    volumes:
      - ../../serving/inpaint:/models/inpaint:ro
      # The directory, not its files: a file mount would miss an editor's atomic replacement.
      - .:/config:ro
    command:
      - --model_config_file=/config/models.config
      - --model_config_file_poll_wait_seconds=10
      - --enable_batching=true
      - --batching_parameters_file=/config/batching.config
      - --monitoring_config_file=/config/monitoring.config
      - --rest_api_timeout_in_ms=30000
