"""What a user claims about a posterior, in every form that `check` takes."""
