def words(text):
    return sum(word != "" for word in text.split(" "))
