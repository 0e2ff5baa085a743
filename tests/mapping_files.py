"""Mappings as text, for the tests that build a small project."""

EVERY_EVENT = """
output_filename: events
output: {schema: infer, partition_by: [deliveryHour]}
inputs: [{source: {folder_pattern: "*"}}]
"""


def write_files(folder, texts):
    for name, text in texts.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder
