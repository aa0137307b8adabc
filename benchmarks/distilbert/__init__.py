"""Fine-tuning every layer of DistilBERT."""
