"""The one gate for video: only it makes a `CleanPicture`, and every sink takes nothing else."""
