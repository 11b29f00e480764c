"""The local server: a Vosk WebSocket, uploads, and the studio."""
