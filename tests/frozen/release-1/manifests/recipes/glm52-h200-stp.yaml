# GLM-5.2-FP8 on H200s: one prefill and one decode engine, each DEP16 on two nodes, without MTP.
#
# Where it departs from the public recipe, and why:
# - Utilization is 0.80, not 0.935 and 0.95: across nodes the NVSHMEM heap needs 16 GiB beside it.
# - Decode batches 256 tokens, not 64: 64 sequences with three drafts each need that many. Both arms
#   have it, so that they differ in speculation alone. The queue's depth follows from it.
# - Both roles name the block size and the MoE backend, so that their KV has one layout.
# - Prefill does not set VLLM_USE_V2_MODEL_RUNNER to 0, with which vLLM 0.35.0 does not start.
# - Replies tell their cached tokens, which the sweep reports.
apiVersion: llm-d.ai/v1alpha1
kind: EndpointPickerConfig

plugins:
  - { name: nodes, type: file-discovery, parameters: { watchFile: false } }
  - { type: always-disagg-pd-decider }
  - { type: disagg-headers-handler }
  - { type: disagg-profile-handler, parameters: { deciderPluginName: always-disagg-pd-decider } }
  - { type: prefill-filter }
  - { type: decode-filter }
  - { type: prefix-cache-scorer }
  - { type: queue-scorer }
  - { type: active-request-scorer }
  - { type: max-score-picker }

dataLayer: { discovery: { pluginRef: nodes } }

schedulingProfiles:
  - name: prefill # a session returns to the engine that holds its prefix
    plugins:
      - { pluginRef: prefill-filter }
      - { pluginRef: prefix-cache-scorer, weight: 3 }
      - { pluginRef: queue-scorer, weight: 2 }
      - { pluginRef: active-request-scorer, weight: 2 }
      - { pluginRef: max-score-picker }
  - name: decode
    plugins:
      - { pluginRef: decode-filter }
      - { pluginRef: active-request-scorer }
      - { pluginRef: max-score-picker }

prefill:
  tp: 1
  enable-expert-parallel: true
  extra-args: >-
    --kv-cache-dtype fp8 --block-size 256 --max-model-len auto --moe-backend deep_gemm
    --gpu-memory-utilization 0.80 --enable-prompt-tokens-details
    --all2all-backend deepep_high_throughput --max-num-batched-tokens 2048
  env:
    <<: &both
      VLLM_MEMORY_PROFILER_ESTIMATE_CUDAGRAPHS: "1"
      VLLM_HTTP_TIMEOUT_KEEP_ALIVE: "120"
      TORCH_DISTRIBUTED_DEFAULT_TIMEOUT: "1800"
      TRITON_LIBCUDA_PATH: /usr/lib64

decode:
  tp: 1
  enable-expert-parallel: true
  extra-args: >-
    --kv-cache-dtype fp8 --block-size 256 --max-model-len auto --moe-backend deep_gemm
    --gpu-memory-utilization 0.80 --enable-prompt-tokens-details --language-model-only
    --all2all-backend deepep_v2 --max-num-batched-tokens 256 --max-num-seqs 64
  env:
    NVSHMEM_QP_DEPTH: "514"
    <<: *both
