version: "3.1"
nlu:
- intent: "play"
  examples:
  - text: "play [jazz](genre)"
    metadata: {"domain": "home", "count": 12, "id": "taab11933a9d4e8b9", "frame": "play <genre>", "group": "pattern", "note": "=1+1", "review": "ok", "guessed_intent": "play", "guessed_domain": "home", "guessed_slots": "genre = jazz"}
#rejected - intent: "play"
#rejected   examples:
#rejected   - text: "asdf"
#rejected     metadata: {"domain": "home", "count": 1, "id": "t43a74511c2a27ecc", "frame": "asdf", "group": "tail", "review": "rejected", "guessed_intent": "play", "guessed_domain": "home", "guessed_slots": "(none)"}
- intent: "stop"
  examples:
  - text: "stop"
    metadata: {"domain": "home", "count": 5, "id": "t00194eb9d5e9a9c0", "frame": "stop", "group": "tail", "note": "a \"b\", c", "review": "unsure", "guessed_intent": "stop", "guessed_domain": "home", "guessed_slots": "(none)", "review_note": "or pause?"}
- intent: "lights_on"
  examples:
  - text: "打开[厨房](room)的灯"
    metadata: {"domain": "home", "count": 3, "id": "t2b82007bf428f131", "frame": "打开 <room> 的灯", "group": "tail", "note": "007", "review": "corrected", "guessed_intent": "lights_off", "guessed_domain": "home", "guessed_slots": "room = 厨房"}
