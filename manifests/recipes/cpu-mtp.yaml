# SmolLM2-135M-Instruct for `fakrun llmd serve --runtime cpu`, with ngram speculation in place of MTP.
# vllm-router stands in for the endpoint picker there, so this has none of its settings.
# fakrun-waive synthetic-acceptance: this shows that drafts are counted, and measures no gain
prefill: &engine
  tp: 1
  enable-expert-parallel: false
  extra-args: >-
    --revision 12fd25f77366fa6b3b4b768ec3050bf629380bac --dtype float32 --enforce-eager
    --max-model-len 2048 --max-num-batched-tokens 1024 --max-num-seqs 16
    --enable-prompt-tokens-details
    --speculative-config {"method":"ngram","num_speculative_tokens":3,"prompt_lookup_max":3,"prompt_lookup_min":2}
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
