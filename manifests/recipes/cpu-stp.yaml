# SmolLM2-135M-Instruct for `fakrun llmd serve --runtime cpu`, without speculation.
# vllm-router stands in for the endpoint picker there, so this has none of its settings.
prefill: &engine
  tp: 1
  enable-expert-parallel: false
  extra-args: >-
    --revision 12fd25f77366fa6b3b4b768ec3050bf629380bac --dtype float32 --enforce-eager
    --max-model-len 2048 --max-num-batched-tokens 1024 --max-num-seqs 16
    --enable-prompt-tokens-details
  env:
    UCX_TLS: tcp,self
    VLLM_TARGET_DEVICE: cpu
    VLLM_CPU_KVCACHE_SPACE: "1"
    VLLM_CPU_OMP_THREADS_BIND: nobind
    OMP_NUM_THREADS: "1"
    VLLM_ENABLE_V1_MULTIPROCESSING: "0"
    TORCHDYNAMO_DISABLE: "1"
    VLLM_NO_USAGE_STATS: "1"
    PYTHONDONTWRITEBYTECODE: ""

decode: *engine
