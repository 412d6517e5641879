"""An independent check of Loadline's placement: vLLM itself, loading weights without a GPU."""
