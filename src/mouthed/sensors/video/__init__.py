"""The video sensor: cameras, video files and MediaPipe's landmarks. No picture is kept."""
