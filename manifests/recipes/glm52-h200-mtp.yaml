# GLM-5.2-FP8 on H200s: one prefill and one decode engine, each DEP16 on two nodes, with MTP.
#
# Where it departs from the public recipe, and why:
# - Each rank has a port, as in llm-d's own guide, so that the picker can reach a rank's cache.
# - The context is fixed, a little above the manifest's max_context: `auto` differs at each start.
# - Prefill's utilization is 0.80: across nodes its NVSHMEM heap needs 16 GiB beside it. Decode's
#   deepep_v2 runs on NCCL, 2.30.4 or later, and has no such heap, so it has vLLM's own 0.92.
# - Decode batches 256 tokens, not 64: 64 sequences with three drafts each need that many. Both arms
#   have it, so that they differ in speculation alone.
# - Both roles name the block size and the MoE backend, so that their KV has one layout.
# - Prefill does not set VLLM_USE_V2_MODEL_RUNNER to 0, with which vLLM 0.35.0 does not start.
# - Replies tell their cached tokens, which the sweep reports.
# - Acceptance is fixed at 2.99, as measured for three drafts on real text: replayed traces have filler.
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
  - { type: session-affinity-scorer, parameters: { strategy: session_id } }
  - { type: queue-scorer }
  - { type: active-request-scorer }
  - { type: max-score-picker }

dataLayer: { discovery: { pluginRef: nodes } }

schedulingProfiles:
  - name: prefill # a session returns to the rank that holds its prefix
    plugins:
      - { pluginRef: prefill-filter }
      - { pluginRef: prefix-cache-scorer, weight: 3 }
      - { pluginRef: session-affinity-scorer, weight: 3 }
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
  load-balancing: per-rank
  extra-args: >-
    --kv-cache-dtype fp8 --block-size 256 --max-model-len 540672 --moe-backend deep_gemm
    --gpu-memory-utilization 0.80 --enable-prompt-tokens-details
    --all2all-backend deepep_high_throughput --max-num-batched-tokens 2048
    --speculative-config {"method":"mtp","num_speculative_tokens":3,"rejection_sample_method":"synthetic","synthetic_acceptance_length":2.99}
  env:
    <<: &both
      VLLM_MEMORY_PROFILER_ESTIMATE_CUDAGRAPHS: "1"
      VLLM_HTTP_TIMEOUT_KEEP_ALIVE: "120"
      TORCH_DISTRIBUTED_DEFAULT_TIMEOUT: "1800"
      TRITON_LIBCUDA_PATH: /usr/lib64

decode:
  tp: 1
  enable-expert-parallel: true
  load-balancing: per-rank
  extra-args: >-
    --kv-cache-dtype fp8 --block-size 256 --max-model-len 540672 --moe-backend deep_gemm
    --gpu-memory-utilization 0.92 --enable-prompt-tokens-details --language-model-only
    --all2all-backend deepep_v2 --max-num-batched-tokens 256 --max-num-seqs 64
    --speculative-config {"method":"mtp","num_speculative_tokens":3,"rejection_sample_method":"synthetic","synthetic_acceptance_length":2.99}
  env:
    <<: *both
