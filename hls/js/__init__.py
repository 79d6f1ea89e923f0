"""The JavaScript codec that a LoRaWAN server runs on each packet."""
